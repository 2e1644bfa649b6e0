// The batching rules of products and of linear algebra. Where the members share a matrix or a
// filter, the batch becomes more rows, columns or images of one larger problem, which reads or
// factorises what is shared only once.

#include <algorithm>
#include <numeric>

#include "ir/builder/matrices.hpp"
#include "passes/batch/rules.hpp"

namespace kiln::detail::passes::batching {
namespace {

/// The order of axes that takes the first one to position `to`.
Integers first_moved_to(std::size_t to, std::size_t rank) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1,
              order.begin() + static_cast<std::ptrdiff_t>(to) + 1);
  return order;
}

/// A stack's members, one after another along their own `axis`.
Value merged_into(Value stack, std::size_t axis) {
  const Shape shape = shape_of(stack);
  const Shape member(std::span(shape.begin() + 1, shape.end()));
  return reshaped(transposed(stack, first_moved_to(axis, shape.size())),
                  with_extent(member, axis, shape[0] * member[axis]));
}

/// The inverse of `merged_into`.
Value split_from(Value x, std::size_t axis, std::int64_t size) {
  const Shape shape = shape_of(x);
  Shape split;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i == axis) split.push_back(size);
    split.push_back(i == axis ? shape[i] / size : shape[i]);
  }
  return transposed_back(reshaped(x, split), first_moved_to(axis, split.size()));
}

}  // namespace

Value rule(const Step& step, const op::Matmul& matmul) {
  const Shape result = with_leading(step.size, step.node.type.shape);
  const Shape a = step.shape(0);
  const Shape b = step.shape(1);
  if (!step.is_stack(1) && b.size() == 2) {
    return reshaped(add_node(matmul, {merged_into(step.x(0), 0), step.x(1)}), result);
  }
  if (!step.is_stack(0) && a.size() == 2 && b.size() == 2 && b[1] == 1) {
    const Value rows = reshaped(step.x(1), {step.size, b[0]});
    return reshaped(add_node(matmul, {rows, matrix_transpose(step.x(0))}), result);
  }
  return step.add(matmul, step.aligned(0, step.node.type.shape.size()));
}

// Members with filters of their own are groups of one convolution.
Value rule(const Step& step, const op::Conv& conv) {
  const bool gives_filter = conv.kind == op::ConvKind::backward_filter;
  const auto convolve = [&](const op::Conv& larger, Value a, Value b, std::size_t axis) {
    const auto& [dtype, shape] = step.node.type;
    const ir::Type type{dtype, with_extent(shape, axis, step.size * shape[axis])};
    return split_from(add_node(larger, {a, b}, type), axis, step.size);
  };
  if (!gives_filter && !step.is_stack(1)) {
    return convolve(conv, merged_into(step.x(0), 0), step.x(1), 0);
  }
  op::Conv grouped = conv;
  grouped.groups *= step.size;
  const Value first = merged_into(step.stacked(0), 1);
  return convolve(grouped, first, merged_into(step.stacked(1), gives_filter ? 1 : 0),
                  gives_filter ? 0 : 1);
}

// A solver's shared matrix stays one matrix, which broadcasts.
Values rule(const Step& step, const op::Linalg& linalg) {
  return apply_linalg(linalg, step.aligned(0, step.rank_from(0)));
}

}  // namespace kiln::detail::passes::batching
