#include "passes/lower/combination.hpp"

#include "passes/lower/functions.hpp"
#include "passes/lower/scaled.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {

using ir::Combiner;

Combination::Combination(kernel::Builder& b, const Term& term, const Point& row)
    : b_(&b),
      term_(&term),
      combiner_(combiner_of(term)),
      types_(state_types(term)),
      compensated_(passes::is_compensated(term)),
      steady_(row.has(term.operands[0])),
      fed_(fed_operands(term)) {
  for (std::size_t i = fed_; i < term.operands.size(); ++i)
    fixed_.push_back(row.value(term.operands[i]));
}

Monoid Combination::monoid() const {
  return {[this] { return identity(); },
          [this](const Values& left, const Values& right) { return merge(left, right); },
          combiner_ < Combiner::deviation};
}

Values Combination::identity() const {
  Values state;
  for (const DType dtype : types_) state.push_back(b_->integer(dtype, 0));
  switch (combiner_) {
    case Combiner::prod:
    case Combiner::recurrence: state[0] = b_->integer(types_[0], 1); break;
    case Combiner::min:
    case Combiner::argmin: state[0] = b_->constant(ir::Literal::highest(types_[0])); break;
    case Combiner::max:
    case Combiner::argmax: state[0] = b_->constant(ir::Literal::lowest(types_[0])); break;
    case Combiner::custom:
      if (term_->kind == Term::Kind::reduce)
        state.assign(fixed_.begin(), fixed_.begin() + std::ssize(types_));
      break;
    default: break;
  }
  return state;
}

Values Combination::start() const {
  Values state = identity();
  if (combiner_ == Combiner::recurrence) state[1] = fixed_[0];
  return state;
}

Values Combination::fed(const Point& point) const {
  Values values;
  for (std::size_t i = 0; i < fed_; ++i) values.push_back(point.value(term_->operands[i]));
  if (is_half(term_->dtype) && combiner_ != Combiner::custom)
    values[0] = b_->cast(values[0], types_[0]);
  return values;
}

Values Combination::lift(Values fed) const {
  if (combiner_ == Combiner::custom) fed.push_back(b_->integer(DType::boolean, 1));
  // `merge_maps` takes the term of a map for its value at zero, which is NaN unless the factor is
  // finite.
  if (combiner_ == Combiner::recurrence) fed[1] = compose(identity(), fed)[1];
  return is_scaled(*term_) ? to_scaled(*b_, fed[0]) : fed;
}

Values Combination::extend(const Values& state, const Values& fed) const {
  if (combiner_ == Combiner::recurrence && !state.empty()) return compose(state, fed);
  return merge(state, lift(fed));
}

Values Combination::as_carry(Values state) const {
  if (compensated_) state.push_back(b_->like(state[0], 0));
  return state;
}

Values Combination::state_of(Values carry) const {
  carry.resize(types_.size());
  return carry;
}

// Kahan's summation. A sum that is not finite has no error to make up for, and must not become NaN.
Values Combination::merge_carry(const Values& carry, const Values& state) const {
  if (!compensated_) return merge(carry, state);
  kernel::Builder& b = *b_;
  const Value owed = b.add(state[0], carry[1]);
  const Value sum = b.add(carry[0], owed);
  const Value added = b.sub(sum, carry[0]);
  const Value finite =
      b.less(b.compute(ScalarOp::abs, {added}), b.constant(ir::Literal::highest(types_[0])));
  return {sum, b.select(finite, b.sub(owed, added), b.like(sum, 0))};
}

Values Combination::extend_carry(const Values& carry, const Values& fed) const {
  return compensated_ ? merge_carry(carry, fed) : extend(carry, fed);
}

// Strictly better, where NaN beats everything but NaN.
Value Combination::beats(Value challenger, Value holder) const {
  const bool least = combiner_ == Combiner::argmin;
  const Value worse = least ? b_->at_most(holder, challenger) : b_->at_most(challenger, holder);
  return b_->both(b_->negate(worse), is_float(types_[0]) ? b_->equal(holder, holder) : no_value);
}

Values Combination::step(const Values& state, const Values& fed, Value position) const {
  kernel::Builder& b = *b_;
  if (term_->feed == Term::Feed::factors)
    return {b.compute(ScalarOp::fma, {fed[0], fed[1], state[0]})};
  if (term_->feed == Term::Feed::states) return merge(state, fed);
  if (combiner_ == Combiner::argmin || combiner_ == Combiner::argmax) {
    return select_all(b, beats(fed[0], state[0]), {fed[0], b.cast(position, types_[1])}, state);
  }
  if (combiner_ != Combiner::deviation) return merge(state, is_scaled(*term_) ? lift(fed) : fed);

  // Welford's update, which loses nothing to a large mean.
  const Value one = b.like(state[0], 1);
  const Value count = b.add(state[0], one);
  const Value gap = b.sub(fed[0], state[1]);
  const Value mean =
      b.compute(ScalarOp::fma, {gap, b.compute(ScalarOp::div, {one, count}), state[1]});
  return {count, mean, b.compute(ScalarOp::fma, {gap, b.sub(fed[0], mean), state[2]})};
}

Values Combination::merge_moments(const Values& left, const Values& right) const {
  kernel::Builder& b = *b_;
  const Value count = b.add(left[0], right[0]);
  const Value share =
      b.compute(ScalarOp::div, {right[0], b.compute(ScalarOp::max, {count, b.like(count, 1)})});
  const Value gap = b.sub(right[1], left[1]);
  // The weight comes first, so that an empty side gives zero even if the gap's square overflows.
  const Value between = b.mul(gap, b.mul(gap, b.mul(left[0], share)));
  return {count, b.compute(ScalarOp::fma, {gap, share, left[1]}),
          b.add(b.add(left[2], right[2]), between)};
}

// One map y -> a y + b, and then another.
Values Combination::compose(const Values& first, const Values& second) const {
  kernel::Builder& b = *b_;
  const Value term = is_float(types_[0])
                         ? b.compute(ScalarOp::fma, {second[0], first[1], second[1]})
                         : b.add(b.mul(second[0], first[1]), second[1]);
  return {b.mul(first[0], second[0]), term};
}

// The factor on the right is a product of many, and may have overflowed. A loop, which multiplies
// by one at a time, would keep a zero, so here a zero on the left is not multiplied at all. That
// hides no NaN: a factor that is itself not finite has left one in the term on the right.
Values Combination::merge_maps(const Values& left, const Values& right) const {
  Values both = compose(left, right);
  if (!is_float(types_[0])) return both;
  kernel::Builder& b = *b_;
  const Value zero = b.like(left[0], 0);
  // The powers of a single factor may underflow or overflow, but not both.
  return {steady_ ? both[0] : b.select(b.equal(left[0], zero), zero, both[0]),
          b.select(b.equal(left[1], zero), right[1], both[1])};
}

Values Combination::merge_custom(const Values& left, const Values& right) const {
  const auto* reduce = term_->node->as<ir::op::Reduce>();
  const ir::Graph& region =
      reduce != nullptr ? *reduce->region : *term_->node->as<ir::op::Scan>()->region;
  const auto arity = std::ssize(region.outputs);
  Values arguments(left.begin(), left.begin() + arity);
  arguments.insert(arguments.end(), right.begin(), right.begin() + arity);
  arguments.insert(arguments.end(), fixed_.begin() + (reduce != nullptr ? arity : 0), fixed_.end());
  Values merged = emit_region(*b_, region, arguments);
  if (reduce != nullptr) return merged;
  merged.push_back(b_->integer(DType::boolean, 1));
  return select_all(*b_, right.back(), select_all(*b_, left.back(), merged, right), left);
}

Values Combination::merge(const Values& left, const Values& right) const {
  if (left.empty() || right.empty()) return left.empty() ? right : left;
  kernel::Builder& b = *b_;
  switch (combiner_) {
    case Combiner::sum: return {b.add(left[0], right[0])};
    case Combiner::prod:
      return is_scaled(*term_) ? multiply_scaled(b, left, right) : Values{b.mul(left[0], right[0])};
    case Combiner::min: return {b.compute(ScalarOp::min, {left[0], right[0]})};
    case Combiner::max: return {b.compute(ScalarOp::max, {left[0], right[0]})};
    case Combiner::deviation: return merge_moments(left, right);
    case Combiner::custom: return merge_custom(left, right);
    case Combiner::recurrence: return merge_maps(left, right);
    default: {
      const Value earlier_tie =
          b.both(b.negate(beats(left[0], right[0])), b.less(right[1], left[1]));
      return select_all(b, b.compute(ScalarOp::bit_or, {beats(right[0], left[0]), earlier_tie}),
                        right, left);
    }
  }
}

Values Combination::finish(Values state) const {
  switch (combiner_) {
    case Combiner::argmin:
    case Combiner::argmax: return {b_->cast(state[1], DType::i64)};
    case Combiner::min:
    case Combiner::max: return {b_->cast(state[0], term_->dtype)};
    case Combiner::deviation:
    case Combiner::recurrence: return {state.back()};
    default: return is_scaled(*term_) ? Values{from_scaled(*b_, state)} : state;
  }
}

}  // namespace kiln::detail::passes
