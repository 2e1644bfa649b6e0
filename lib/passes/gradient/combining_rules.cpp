// The pullbacks of reductions and scans. Those of products are products of the other elements, and
// not quotients, so that they hold at zeros.

#include <algorithm>
#include <limits>

#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using ir::Combiner;

/// A rank-0 float of the type of `peer` that kernels take as an argument, as they do extents.
Value run_time_scalar(Value peer, double number) {
  op::Scalar scalar{0, ir::Literal::floating(peer.dtype(), number)};
  for (const ir::Node& node : peer.graph->nodes) {
    if (const auto* old = node.as<op::Scalar>()) {
      scalar.index = std::max(scalar.index, old->index + 1);
    }
  }
  return add_node(*peer.graph, scalar, {});
}

/// `x` one step later along an axis, after a zero.
Value delayed(Value x, std::size_t axis) {
  const std::int64_t n = shape_of(x)[axis];
  return padded(sliced(x, axis, 0, n - 1), axis, 1, n);
}

Value scanned(Combiner combiner, Value x, std::int64_t axis, bool exclusive) {
  return add_node(op::Scan{combiner, axis, exclusive}, {x});
}

Value scanned_backwards(Combiner combiner, Value x, std::int64_t axis, bool exclusive) {
  return flipped(scanned(combiner, flipped(x, axis), axis, exclusive), axis);
}

/// The whole gradient of each y[t] in y[t] = a[t] y[t-1] + ..., whose direct part is `g`:
/// h[t] = g[t] + a[t+1] h[t+1].
Value adjoint(Value a, Value g, std::int64_t axis) {
  const Value next = delayed(flipped(broadcast(conjugate(a), shape_of(g)), axis), axis);
  const op::Scan recurrence{Combiner::recurrence, axis};
  return flipped(add_node(recurrence, {next, flipped(g, axis), g.constant(0)}), axis);
}

/// For each element, the product of the others along the axes.
Value product_of_others(Value x, const Integers& axes) {
  Integers order;
  Shape rows;
  std::int64_t length = 1;
  const Shape shape = shape_of(x);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::binary_search(axes, axis)) {
      length *= shape[axis];
    } else {
      order.push_back(axis);
      rows.push_back(shape[axis]);
    }
  }
  const std::int64_t last = std::ssize(rows);
  rows.push_back(length);
  order.insert(order.end(), axes.begin(), axes.end());
  const Value moved = transposed(x, order);
  const Value flat = reshaped(moved, rows);
  const Value others = scanned(Combiner::prod, flat, last, true) *
                       scanned_backwards(Combiner::prod, flat, last, true);
  return transposed_back(reshaped(others, shape_of(moved)), order);
}

void through_recurrence(const Step& step, std::int64_t axis) {
  const Shape& shape = step.node.type.shape;
  const Value h = adjoint(step.x(0), step.g, axis);
  const Value initial = broadcast(step.x(2), with_extent(shape, axis, 1));
  const Value previous =
      add_node(op::Concatenate{axis}, {initial, sliced(step.y, axis, 0, shape[axis] - 1)});
  step.give(0, h * conjugate(previous));
  step.give(1, h);
  step.give(2, sliced(h, axis, 0, 1) * conjugate(sliced(broadcast(step.x(0), shape), axis, 0, 1)));
}

}  // namespace

void rule(const Step& step, const op::Reduce& reduce) {
  const Value x = step.x();
  const Shape whole = shape_of(x);
  const Shape kept = with_ones(whole, reduce.axes);
  const Value g = reshaped(widened(step.g), kept);
  if (reduce.combiner == Combiner::sum) return step.give(0, broadcast(g, whole));
  if (reduce.combiner == Combiner::prod) {
    // Those before an element and those after it may be a zero and an overflow.
    const Value others = product_of_others(x, reduce.axes);
    const Value quotient = reshaped(step.y, kept) / select(equal(x, 0), 1, x);
    return step.give(0, g * conjugate(select(equal(others, others), others, quotient)));
  }
  if (reduce.combiner == Combiner::deviation) {
    const std::int64_t length = ir::element_count(whole) / ir::element_count(kept);
    const Value count = run_time_scalar(x, static_cast<double>(length));
    // The second time takes off the rounding error of the first mean.
    const auto centred = [&](Value v) { return v - summed(v, reduce.axes) / count; };
    return step.give(0, 2 * g * centred(centred(x)));
  }
  // All that attain the extreme share its gradient equally.
  const Value won = attains(x, reshaped(step.y, kept));
  step.give(0, select(~won, 0, g / summed(cast(won, g.dtype()), reduce.axes)));
}

void rule(const Step& step, const op::Scan& scan) {
  const Value x = step.x();
  const std::int64_t axis = scan.axis;
  if (scan.combiner == Combiner::recurrence) return through_recurrence(step, axis);
  if (scan.combiner == Combiner::sum) {
    return step.give(0, scanned_backwards(Combiner::sum, step.g, axis, scan.exclusive));
  }
  // An exclusive scan is the inclusive one, a step late.
  Value g = widened(step.g);
  if (scan.exclusive) g = flipped(delayed(flipped(g, axis), axis), axis);
  if (scan.combiner == Combiner::prod) {
    const Value before = scanned(Combiner::prod, x, axis, true);
    const Value after = adjoint(x, g, axis);
    const Value overflowed = equal(abs(after), std::numeric_limits<double>::infinity());
    return step.give(0, select(overflowed & equal(before, 0), 0, after) * conjugate(before));
  }
  // The gradient runs back to the latest element that attains the extreme.
  const Value won = attains(x, scan.exclusive ? scanned(scan.combiner, x, axis, false) : step.y);
  step.give(0, select(~won, 0, adjoint(cast(~won, g.dtype()), g, axis)));
}

}  // namespace kiln::detail::passes::gradient
