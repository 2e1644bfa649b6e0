// The pullback of a strided view, such as sliding windows. Each element of the source collects its
// own terms: a scatter would need atomics, or a sort to repeat exactly, and would end the kernel.

#include <algorithm>
#include <numeric>

#include "ir/support.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

/// Up to this many overlapping windows are added one by one, which keeps their indices simple.
constexpr std::int64_t max_unrolled = 4;

/// [outer, a, b, inner] -> [outer, 1, a + b - 1, inner], where (i, j) is added at i + j.
Value diagonal_sums(Value g) {
  if (shape_of(g)[1] > shape_of(g)[2]) g = transposed(g, {0, 2, 1, 3});
  const Shape shape = shape_of(g);
  const std::int64_t rows = shape[1];
  const std::int64_t length = rows + shape[2] - 1;
  if (rows <= max_unrolled) {
    const auto row = [&](std::int64_t i) { return padded(sliced(g, 1, i, 1), 2, i, length); };
    Value sum = row(0);
    for (std::int64_t i = 1; i < rows; ++i) sum = sum + row(i);
    return sum;
  }
  // Rows that are read one element shorter than they are stored slide along by one each.
  g = reshaped(padded(g, 2, 0, length + 1), {shape[0], rows * (length + 1), shape[3]});
  return summed(reshaped(sliced(g, 1, 0, rows * length), {shape[0], rows, length, shape[3]}), {1});
}

/// [outer, n, span] -> [outer, (n - 1) * stride + span or more], with span i added from i * stride.
Value overlap_added(Value g, std::int64_t stride) {
  const Shape shape = shape_of(g);
  const std::int64_t pieces = ceil_div(shape[2], stride);
  g = padded(g, 2, 0, pieces * stride);
  if (pieces > 1) g = diagonal_sums(reshaped(g, {shape[0], shape[1], pieces, stride}));
  return reshaped(g, {shape[0], (shape[1] + pieces - 1) * stride});
}

}  // namespace

void rule(const Step& step, const op::Strided& view) {
  Value g = widened(step.g);
  Integers strides = view.strides;
  std::int64_t offset = view.offset;
  for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis) {
    const std::int64_t n = step.node.type.shape[axis];
    if (strides[axis] == 0 && n > 1) g = summed(g, {axis});
    if (strides[axis] >= 0 || n == 1) continue;
    g = flipped(g, axis);
    offset += strides[axis] * (n - 1);
    strides[axis] = -strides[axis];
  }
  Integers order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) { return strides[axis]; });
  g = transposed(g, order);

  // From the smallest stride up, each axis is merged into a flat span of the source.
  const Shape shape = shape_of(g);
  std::int64_t outer = ir::element_count(shape);
  std::int64_t span = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const std::int64_t stride = strides[order[axis]];
    outer /= shape[axis];
    g = overlap_added(reshaped(g, {outer, shape[axis], span}), stride);
    span += (shape[axis] - 1) * stride;
    g = sliced(g, 1, 0, span);
  }
  const Shape whole = shape_of(step.x());
  step.give(0, reshaped(padded(reshaped(g, span), 0, offset, ir::element_count(whole)), whole));
}

}  // namespace kiln::detail::passes::gradient
