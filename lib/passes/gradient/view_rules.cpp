// The pullbacks of views. They are views and sums again, so they fuse with their neighbours.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

/// A slice is small if its source has this many times its elements.
constexpr std::int64_t small_ratio = 8;

/// The shape with one axis split in two.
Shape with_split(const Shape& shape, std::size_t axis, std::int64_t outer, std::int64_t inner) {
  Shape split;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i == axis) split.push_back(outer);
    split.push_back(i == axis ? inner : shape[i]);
  }
  return split;
}

/// The sum of the positions along an axis that are equal modulo `period`, counted from `origin`.
Value wrapped(Value g, std::size_t axis, std::int64_t origin, std::int64_t period) {
  const Shape shape = shape_of(g);
  const std::int64_t turns = ceil_div(shape[axis], period);
  const auto along = static_cast<std::int64_t>(axis);
  g = padded(g, axis, 0, turns * period);
  if (turns > 1) {
    g = summed(reshaped(g, with_split(shape, axis, turns, period)), {along});
    g = reshaped(g, with_extent(shape, axis, period));
  }
  return add_node(op::Roll{along, floor_mod(-origin, period)}, {g});
}

/// Adds the padding along one axis to the `n` elements, from `before` on, that it repeats.
Value folded(Value g, op::PadMode mode, std::size_t axis, std::int64_t before, std::int64_t n) {
  const std::int64_t extent = shape_of(g)[axis];
  const Integers along{static_cast<std::int64_t>(axis)};
  if (extent == n) return g;
  if (n == 1) return summed(g, along);
  if (mode == op::PadMode::wrap) return wrapped(g, axis, before, n);
  if (mode == op::PadMode::edge) {
    const Value head = summed(sliced(g, axis, 0, before), along);
    const Value tail = summed(sliced(g, axis, before + n, extent - before - n), along);
    return sliced(g, axis, before, n) + padded(head, axis, 0, n) + padded(tail, axis, n - 1, n);
  }
  const std::int64_t unrepeated = mode == op::PadMode::reflect ? 1 : 0;  // at each end
  const std::int64_t mirrored = n - (2 * unrepeated);
  const Value period = wrapped(g, axis, before, n + mirrored);
  return sliced(period, axis, 0, n) +
         padded(flipped(sliced(period, axis, n, mirrored), axis), axis, unrepeated, n);
}

}  // namespace

void rule(const Step& step, const op::Reshape& /*reshape*/) {
  step.give(0, reshaped(step.g, shape_of(step.x())));
}

void rule(const Step& step, const op::Broadcast& /*broadcast*/) { step.give(0, step.g); }

void rule(const Step& step, const op::Transpose& transpose) {
  step.give(0, transposed_back(step.g, transpose.permutation));
}

void rule(const Step& step, const op::Roll& roll) {
  const std::int64_t n = step.node.type.shape[roll.axis];
  step.give(0, add_node(op::Roll{roll.axis, n - floor_mod(roll.shift, n)}, {step.g}));
}

void rule(const Step& step, const op::Slice& slice) {
  const Shape whole = shape_of(step.x());
  const Shape& part = step.node.type.shape;
  Value g = step.g;
  Integers before = slice.starts;
  bool has_gaps = false;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    has_gaps |= part[axis] > 1 && std::abs(slice.steps[axis]) != 1;
    if (slice.steps[axis] > 0) continue;
    g = flipped(g, axis);
    before[axis] -= part[axis] - 1;
  }
  // Padding each slice of a loop over rows to the whole would take quadratic time.
  std::optional<Value>& sum = step.sum(0);
  const bool small = step.node.type.count() <= ir::element_count(whole) / small_ratio;
  if (!has_gaps && !(small && sum)) return step.give(0, padded(g, before, whole));
  const Value values = sum ? add_node(slice, {*sum}, step.node.type) + step.g : step.g;
  sum =
      add_node(op::Update{slice.starts, slice.steps}, {sum ? *sum : zeros_like(step.x()), values});
}

void rule(const Step& step, const op::Pad& pad) {
  const Shape inner = shape_of(step.x());
  if (pad.mode == op::PadMode::constant) {
    const op::Slice interior{pad.before, Integers(inner.size(), 1)};
    step.give(0, add_node(interior, {step.g}, ir::Type{step.g.dtype(), inner}));
    if (!step.wants(1)) return;
    const Value ones = padded(broadcast(step.g.constant(1), inner), pad.before, shape_of(step.g));
    step.give(1, select(equal(ones, 1), 0, step.g));
    return;
  }
  Value g = widened(step.g);
  for (std::size_t axis = 0; axis < inner.size(); ++axis) {
    g = folded(g, pad.mode, axis, pad.before[axis], inner[axis]);
  }
  step.give(0, g);
}

void rule(const Step& step, const op::Concatenate& concatenate) {
  std::int64_t start = 0;
  for (std::size_t i = 0; i < step.node.operands.size(); ++i) {
    const std::int64_t count = shape_of(step.x(i))[concatenate.axis];
    step.give(i, sliced(step.g, concatenate.axis, start, count));
    start += count;
  }
}

}  // namespace kiln::detail::passes::gradient
