#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kiln/shape.hpp"

namespace kiln::detail::ir {

/// A loop variable, which runs from 0 to its extent, and a set of them as bits.
using Var = std::uint32_t;
using VarSet = std::uint64_t;
inline constexpr Var max_vars = 64;
constexpr VarSet bit(Var var) { return VarSet{1} << var; }

/// An integer expression in an `IndexPool`. Expressions that simplify alike are the same number.
enum class Index : std::uint32_t { zero };
using AtomId = std::uint32_t;

/// Inclusive bounds.
struct Range {
  std::int64_t low = 0, high = 0;
  [[nodiscard]] bool within(std::int64_t extent) const { return low >= 0 && high < extent; }
};

/// A part of an expression that is not linear in other parts.
struct Atom {
  enum class Kind : std::uint8_t { variable, data, div, mod, max };
  Kind kind = Kind::variable;
  std::uint32_t id = 0;      ///< the variable, or the owner's name for the data
  Index a{}, b{};            ///< `div` and `mod` use `a`
  std::int64_t divisor = 0;  ///< positive; `div` and `mod` round down
  Range range;
  VarSet vars = 0;
  std::int64_t middle = 0;     ///< its value with variables and remainders in mid-range
  std::int64_t magnitude = 0;  ///< as `IndexPool::magnitude`
};

/// constant + the sum of coefficient * atom, with atoms ascending and no coefficient zero.
struct Sum {
  std::vector<std::pair<AtomId, std::int64_t>> terms;
  std::int64_t constant = 0;
  auto operator<=>(const Sum&) const = default;
};

/// Index expressions, simplified as they are made with the help of their ranges. Every view is one
/// of these maps, so this is what makes a reshape or a broadcast cost nothing.
///
/// All arithmetic is checked. An expression whose `magnitude` would not fit in 64 bits is never
/// made: `IndexOverflow` is thrown, and the expressions that exist stay valid.
class IndexPool {
 public:
  IndexPool();

  Var add_variable(std::int64_t extent);
  [[nodiscard]] std::int64_t extent(Var var) const { return extents_[var]; }
  [[nodiscard]] Var variable_count() const { return static_cast<Var>(extents_.size()); }

  Index constant(std::int64_t value) { return intern({{}, value}); }
  Index variable(Var var);
  /// A value in [0, extent) that is known only at run time, and changes with `vars`.
  Index data(std::uint32_t id, std::int64_t extent, VarSet vars);
  Index add(Index a, Index b);
  /// a * scale + offset.
  Index linear(Index a, std::int64_t scale, std::int64_t offset = 0);
  Index div(Index a, std::int64_t divisor);
  Index mod(Index a, std::int64_t divisor);
  Index max(Index a, Index b);
  Index min(Index a, Index b) { return linear(max(linear(a, -1), linear(b, -1)), -1); }

  /// To and from the row-major position in a shape.
  Index flatten(std::span<const Index> indices, const Shape& shape);
  std::vector<Index> unflatten(Index position, const Shape& shape);

  /// `index` with each variable and data atom replaced. `done` remembers atoms between calls.
  Index substitute(Index index, const std::function<Index(const Atom&)>& leaf,
                   std::map<AtomId, Index>& done);
  /// `index` with some of its variables replaced.
  Index substitute(Index index, const std::map<Var, Index>& values);

  [[nodiscard]] const Sum& sum(Index index) const { return entry(index).sum; }
  [[nodiscard]] const Atom& atom(AtomId id) const { return atoms_[id]; }
  [[nodiscard]] Range range(Index index) const { return entry(index).range; }
  [[nodiscard]] VarSet vars(Index index) const { return entry(index).vars; }
  /// A bound on the absolute value of all that evaluating it can meet: coefficients, divisors,
  /// products, partial sums in any order, and a negative dividend that is lifted by a multiple of
  /// its divisor. An integer type that holds this holds every step.
  [[nodiscard]] std::int64_t magnitude(Index index) const { return entry(index).magnitude; }
  /// Every atom in it, however deep, inner ones first.
  [[nodiscard]] const std::vector<AtomId>& atoms_in(Index index) const;
  /// Whether a value that is computed or loaded has a part in it.
  [[nodiscard]] bool has_data(Index index) const;
  /// The divisions, remainders and maxima that evaluating them all takes, each counted once.
  [[nodiscard]] std::size_t operation_count(std::span<const Index> indices) const;

  /// How it changes when `var` grows by one, away from any wrap or edge. Unknown if data decides.
  /// Nested remainders multiply slopes without bound, so the result saturates.
  [[nodiscard]] std::optional<std::int64_t> slope(Index index, Var var) const;
  [[nodiscard]] std::optional<std::int64_t> slope(AtomId atom, Var var) const;

 private:
  struct Entry {
    Sum sum;
    Range range;
    VarSet vars = 0;
    std::int64_t middle = 0;
    std::int64_t magnitude = 0;
    mutable std::vector<AtomId> atoms;  ///< found on demand: most expressions are only steps
  };
  /// What the pool remembers about an atom.
  struct AtomLinks {
    Index alone;                    ///< the expression that is just this atom
    std::optional<Index> quotient;  ///< of a remainder, the `div` of the same operands
  };
  /// A hash set of positions in a vector. It is flat because nests copy their pools often.
  class PositionSet {
   public:
    /// The position with this hash that `matches`. If there is none, `next` is added and given.
    template <class Matches>
    std::uint32_t find_or_add(std::uint64_t hash, std::uint32_t next, const Matches& matches);

   private:
    struct Cell {
      std::uint32_t hash = 0, position = UINT32_MAX;
    };
    void grow();
    std::vector<Cell> cells_;
  };
  /// a = high * factor + low, with low in [0, factor).
  struct Digits {
    Index high, low;
    std::int64_t factor;
  };

  [[nodiscard]] const Entry& entry(Index index) const {
    return entries_[static_cast<std::size_t>(index)];
  }
  Index intern(Sum sum);
  Index intern_atom(Atom atom);
  Index multiply_add(Index a, std::int64_t scale, Index b);
  Index simplify(Sum sum);
  std::optional<Index> join_digits(const Sum& sum);
  Index quotient_of(AtomId remainder);
  Index multiples(Index a, std::int64_t divisor);
  Index without_multiples(Index a, std::int64_t divisor);
  std::optional<Index> without_inner_remainder(Index a, std::int64_t divisor);
  std::optional<Digits> split_digits(Index a, std::int64_t divisor);
  [[nodiscard]] const Atom* lone_atom(Index index, Atom::Kind kind) const;
  [[nodiscard]] std::vector<AtomId> collect_atoms(std::span<const Index> indices) const;

  std::vector<std::int64_t> extents_;
  std::vector<Atom> atoms_;
  std::vector<AtomLinks> links_;  ///< by atom
  std::vector<Entry> entries_;
  PositionSet known_atoms_, known_sums_;
  mutable std::map<std::pair<AtomId, Var>, std::optional<std::int64_t>> slopes_;
};

}  // namespace kiln::detail::ir
