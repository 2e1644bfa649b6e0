#include "passes/lower/combination.hpp"

#include "passes/lower/functions.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {

using ir::Combiner;

Combination::Combination(kernel::Builder& b, const Term& term, const Point& row)
    : b_(&b),
      term_(&term),
      combiner_(combiner_of(term)),
      types_(state_types(term)),
      fed_(fed_operands(term)) {
  for (std::size_t i = fed_; i < term.operands.size(); ++i)
    fixed_.push_back(row.value(term.operands[i]));
}

bool Combination::drifts() const {
  return is_float(term_->dtype) &&
         (combiner_ == Combiner::sum || combiner_ == Combiner::deviation ||
          combiner_ == Combiner::custom);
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
      if (term_->kind == Term::Kind::fold)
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
  return values;
}

Values Combination::lift(Values fed) const {
  if (combiner_ == Combiner::custom) fed.push_back(b_->integer(DType::boolean, 1));
  return fed;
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
  if (combiner_ != Combiner::deviation) return merge(state, fed);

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
    case Combiner::prod: return {b.mul(left[0], right[0])};
    case Combiner::min: return {b.compute(ScalarOp::min, {left[0], right[0]})};
    case Combiner::max: return {b.compute(ScalarOp::max, {left[0], right[0]})};
    case Combiner::deviation: return merge_moments(left, right);
    case Combiner::custom: return merge_custom(left, right);
    case Combiner::recurrence: {
      const Value carried = is_float(types_[0])
                                ? b.compute(ScalarOp::fma, {right[0], left[1], right[1]})
                                : b.add(b.mul(right[0], left[1]), right[1]);
      return {b.mul(left[0], right[0]), carried};
    }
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
    case Combiner::deviation:
    case Combiner::recurrence: return {state.back()};
    default: return state;
  }
}

}  // namespace kiln::detail::passes
