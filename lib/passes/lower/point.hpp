#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "passes/lower/context.hpp"
#include "passes/lower/monoid.hpp"

namespace kiln::detail::passes {

/// An integer of which lane i is base + offset + i * stride. What is known when the kernel is
/// written stays apart from the base, which shows neighbours and alignment.
struct Affine {
  Value base = no_value;      ///< none for zero; a vector if the lanes differ irregularly
  std::int64_t multiple = 0;  ///< divides the base
  std::int64_t offset = 0;
  std::int64_t stride = 0;
};

/// The value of a loop variable in one unrolled copy of a body.
struct Coordinate {
  ir::Var var = no_var;
  Affine at;
  Value valid = no_value;  ///< whether it is below the extent; none if it always is
  int lanes = 1;
  /// If not 0, the base starts a tile of this many elements in a run that meets no wrap or edge.
  std::int64_t linear_tile = 0;
  Value run_start = no_value;
  Value tile_start = no_value;
  /// Where it is not valid it is another tile's, and so may be read all the same.
  bool overlaps = false;
};

/// One unrolled copy of a loop's body: its variable, and the terms computed there so far.
struct Point {
  Point* parent = nullptr;
  Coordinate coordinate;
  std::unordered_map<TermId, Values> values;  ///< several for a tuple
  std::map<std::pair<ir::AtomId, bool>, Affine> atoms;

  /// These look through the enclosing loops too.
  [[nodiscard]] bool has(TermId id) const {
    return values.contains(id) || (parent != nullptr && parent->has(id));
  }
  [[nodiscard]] const Values& tuple(TermId id) const;
  [[nodiscard]] Value value(TermId id) const { return id == no_term ? no_value : tuple(id)[0]; }
  [[nodiscard]] const Coordinate& coordinate_of(ir::Var var) const;
  [[nodiscard]] int lanes() const;
  /// Whether all of `vars` are in range, and the term `mask` holds.
  [[nodiscard]] Value valid(kernel::Builder& b, ir::VarSet vars, TermId mask = no_term) const;
  /// The variables whose coordinates overlap.
  [[nodiscard]] ir::VarSet overlapping() const;
};

inline constexpr ir::VarSet every_var = ~ir::VarSet{0};

/// A point for each coordinate inside each of `parents`, parent by parent.
std::vector<Point> points_within(std::vector<Point>& parents,
                                 const std::vector<Coordinate>& coordinates);

}  // namespace kiln::detail::passes
