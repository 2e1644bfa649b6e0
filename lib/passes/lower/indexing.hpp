#pragma once

#include <optional>
#include <set>

#include "passes/lower/point.hpp"

namespace kiln::detail::passes {

/// Writes index expressions, keeping what is known of their lanes and alignment.
class Indexing {
 public:
  explicit Indexing(Context& context);

  /// With `exact`, a small constant term is compiled in. Otherwise it may be a slice's start, which
  /// must not make a new kernel, and is so only in a stencil.
  Affine evaluate(ir::Index index, Point& point, bool exact = false);
  Affine evaluate(const ir::Sum& terms, Point& point, bool exact = false);
  /// The same for an access. An array on chip has a fixed layout, so its strides are compiled in.
  Affine address(BufferId buffer, ir::Index index, Point& point);
  Affine sum(const Affine& a, const Affine& b);
  /// As one value, with `lanes` lanes if they differ.
  Value value(const Affine& affine, int lanes = 1);
  /// Whether 0 <= index < extent.
  Value within(ir::Index index, std::int64_t extent, Point& point);

  /// An index as wide as an address, if it is a CPU's and has one lane.
  Value widened(Value index);
  /// One lane of an index, `widened`.
  Value lane_of(Value index, int lane);
  /// Whether an index grows by one from lane to lane, apart from one wrap at most.
  [[nodiscard]] bool wraps_once(ir::Index index, const Point& point) const;
  /// Whether `var` meets wraps or edges of views, with room for a few such tiles between them.
  [[nodiscard]] bool has_bends(ir::Var var, std::int64_t tile) const;
  /// How many elements from `first` on, up to `most`, meet none of those. Their accesses are plain
  /// vectors.
  Value straight_length(ir::Var var, Value first, Value most, std::int64_t tile);
  /// While this is set, these wraps and edges are known not to be met, and are these sums instead.
  void straighten(const std::map<ir::AtomId, ir::Sum>* bends) { straight_ = bends; }

 private:
  /// An index whose lanes are evenly spaced, as two values of one lane.
  struct Ramp {
    Value first = no_value, step = no_value;
  };

  std::optional<Ramp> as_ramp(Value index);
  Affine with_exact_offsets(const ir::Sum& terms, Point& point, bool is_on_chip);
  Affine atom(ir::AtomId id, Point& point, bool exact);
  Affine divided(const ir::Atom& atom, Point& point, bool exact);
  Value wrapped(Value value, const ir::Atom& atom);
  Value quotient(Value value, const ir::Atom& atom);
  Affine constant_term(const ir::Sum& sum, bool exact);
  Affine scaled(const Affine& affine, std::int64_t coefficient, int lanes, bool is_fixed = false);
  /// An addition or a multiplication that cannot overflow.
  Value step(ScalarOp op, Value a, Value b);
  /// Calls the function on the point where `var` has that position and the atom's tap is the first.
  Value at_position(ir::Var var, Value position, const ir::Atom& atom,
                    const std::function<Value(Point&)>& function) const;
  Value steps_to_bend(ir::AtomId id, ir::Var var, Point& start);
  [[nodiscard]] ir::Var tap_of(const ir::Atom& atom, ir::Var var) const;
  [[nodiscard]] bool is_mostly_linear(ir::AtomId id, ir::Var var, std::int64_t tile) const;

  Context& context_;
  kernel::Builder& b_;
  const ir::IndexPool& pool_;
  std::set<ir::AtomId> atoms_;  ///< all that the nest uses
  const std::map<ir::AtomId, ir::Sum>* straight_ = nullptr;
  std::unordered_map<Value, std::tuple<ScalarOp, Value, Value>> steps_;  ///< by result
  std::unordered_map<Value, std::pair<Value, std::int64_t>> ramps_;      ///< likewise
  bool is_stencil_ = false;
};

}  // namespace kiln::detail::passes
