#pragma once

#include "passes/lower/point.hpp"

namespace kiln::detail::passes {

/// The arithmetic of a reduction or a scan in one row, on states as `state_types` lays them out.
class Combination {
 public:
  /// `row` has the term's identities and captures.
  Combination(kernel::Builder& b, const Term& term, const Point& row);

  [[nodiscard]] const std::vector<DType>& types() const { return types_; }
  [[nodiscard]] Values identity() const;
  /// A scan's state before its first element.
  [[nodiscard]] Values start() const;
  /// The operands that feed one step.
  [[nodiscard]] Values fed(const Point& point) const;
  /// A reduction's state after one more element, whose position is past all that it has seen.
  [[nodiscard]] Values step(const Values& state, const Values& fed, Value position) const;
  /// A scan's state, which may be empty, after the next element.
  [[nodiscard]] Values extend(const Values& state, const Values& fed) const;
  /// An empty state stands for the identity, and costs nothing.
  [[nodiscard]] Values merge(const Values& left, const Values& right) const;
  [[nodiscard]] Values finish(Values state) const;
  /// `identity` and `merge`, for as long as this lives.
  [[nodiscard]] Monoid monoid() const;

  // A scan's carry takes in tile after tile, or element after element, so its rounding errors would
  // pile up. It is laid out by `carry_types`, and never passes between threads.

  [[nodiscard]] Values as_carry(Values state) const;
  [[nodiscard]] Values state_of(Values carry) const;
  /// What `merge` and `extend` are to a state.
  [[nodiscard]] Values merge_carry(const Values& carry, const Values& state) const;
  [[nodiscard]] Values extend_carry(const Values& carry, const Values& fed) const;
  /// Whether a carry is more than a state: it then also holds its own rounding error.
  [[nodiscard]] bool is_compensated() const { return compensated_; }

  /// Whether `extend` costs less than `merge`, and is as accurate.
  [[nodiscard]] bool prefers_extending() const { return combiner_ == ir::Combiner::recurrence; }
  /// Whether that part of the state only counts steps, and so is the same for rows side by side.
  [[nodiscard]] bool counts_steps(std::size_t part) const {
    return part == 0 && combiner_ == ir::Combiner::deviation && term_->feed == Term::Feed::elements;
  }

 private:
  /// An element as a state.
  [[nodiscard]] Values lift(Values fed) const;
  [[nodiscard]] Values compose(const Values& first, const Values& second) const;
  [[nodiscard]] Values merge_maps(const Values& left, const Values& right) const;
  [[nodiscard]] Value beats(Value challenger, Value holder) const;
  [[nodiscard]] Values merge_moments(const Values& left, const Values& right) const;
  [[nodiscard]] Values merge_custom(const Values& left, const Values& right) const;

  kernel::Builder* b_;
  const Term* term_;
  ir::Combiner combiner_;
  std::vector<DType> types_;
  bool compensated_;
  bool steady_;  ///< whether its first operand is the same at every step
  std::size_t fed_;
  Values fixed_;
};

}  // namespace kiln::detail::passes
