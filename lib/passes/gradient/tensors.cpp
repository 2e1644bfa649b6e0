#include "passes/gradient/tensors.hpp"

#include <algorithm>
#include <limits>

#include "ir/typing/infer.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes::gradient {
namespace {

Value view(const ir::Operation& operation, Value x, const Shape& shape) {
  return add_node(operation, {x}, ir::Type{x.dtype(), shape});
}

Value run_of(Value x, std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t count) {
  const Shape shape = shape_of(x);
  op::Slice slice{Integers(shape.size(), 0), Integers(shape.size(), 1)};
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  return view(slice, x, with_extent(shape, axis, count));
}

}  // namespace

Shape with_extent(Shape shape, std::size_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

Shape with_split(const Shape& shape, std::size_t axis, std::int64_t outer, std::int64_t inner) {
  Shape split;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i == axis) split.push_back(outer);
    split.push_back(i == axis ? inner : shape[i]);
  }
  return split;
}

Value add_node(const ir::Operation& operation, const std::vector<Value>& operands,
               const std::optional<ir::Type>& type) {
  ir::Graph& graph = *operands.front().graph;
  std::vector<ir::NodeId> ids;
  ids.reserve(operands.size());
  for (const Value& operand : operands) ids.push_back(operand.id);
  return {&graph, graph.add(operation, ir::infer_type(graph, operation, ids, type), ids)};
}

Value integer(Value peer, DType dtype, std::int64_t number) {
  return {peer.graph, add_constant(*peer.graph, ir::Literal::integer(dtype, number))};
}

Value run_time_scalar(Value peer, double number) {
  op::Scalar scalar{0, ir::Literal::floating(peer.dtype(), number)};
  for (const ir::Node& node : peer.graph->nodes) {
    if (const auto* old = node.as<op::Scalar>())
      scalar.index = std::max(scalar.index, old->index + 1);
  }
  return {peer.graph, peer.graph->add(scalar, {peer.dtype(), {}})};
}

Value zeros_like(Value x) { return spread(x.constant(0), shape_of(x)); }

Value cast(Value x, DType dtype) { return formula::convert(ScalarOp::cast, x, dtype); }

Value widened(Value x) { return is_half(x.dtype()) ? cast(x, DType::f32) : x; }

Value conjugate(Value x) {
  if (!is_complex(x.dtype())) return x;
  return formula::complex(formula::real(x), -formula::imag(x));
}

Value attains(Value x, Value extreme) { return equal(x, extreme) | !equal(x, x); }

Value reshaped(Value x, const Shape& shape) {
  return shape_of(x) == shape ? x : view(op::Reshape{}, x, shape);
}

Value spread(Value x, const Shape& shape) {
  return shape_of(x) == shape ? x : view(op::Broadcast{}, x, shape);
}

Value transposed(Value x, const Integers& permutation) {
  return std::ranges::is_sorted(permutation) ? x : add_node(op::Transpose{permutation}, {x});
}

Value transposed_back(Value x, const Integers& permutation) {
  Integers inverse(permutation.size());
  for (std::int64_t axis = 0; axis < std::ssize(permutation); ++axis) {
    inverse[permutation[axis]] = axis;
  }
  return transposed(x, inverse);
}

Value flipped(Value x, std::size_t axis) {
  const std::int64_t n = shape_of(x)[axis];
  return n < 2 ? x : run_of(x, axis, n - 1, -1, n);
}

Value sliced(Value x, std::size_t axis, std::int64_t start, std::int64_t count) {
  return count == shape_of(x)[axis] ? x : run_of(x, axis, start, 1, count);
}

Value padded(Value x, const Integers& before, const Shape& shape) {
  if (shape_of(x) == shape) return x;
  return add_node(op::Pad{before}, {x, x.constant(0)}, ir::Type{x.dtype(), shape});
}

Value padded(Value x, std::size_t axis, std::int64_t before, std::int64_t extent) {
  const Shape shape = with_extent(shape_of(x), axis, extent);
  Integers starts(shape.size(), 0);
  starts[axis] = before;
  return padded(x, starts, shape);
}

Value delayed(Value x, std::size_t axis) {
  const std::int64_t n = shape_of(x)[axis];
  return padded(sliced(x, axis, 0, n - 1), axis, 1, n);
}

Value coordinate(Value peer, const Shape& shape, std::size_t axis) {
  const bool narrow = shape[axis] <= std::numeric_limits<std::int32_t>::max();
  Shape column = shape[axis];
  const Value iota{peer.graph,
                   peer.graph->add(op::Iota{}, {narrow ? DType::i32 : DType::i64, column})};
  while (axis + column.size() < shape.size()) column.push_back(1);
  return reshaped(iota, column);
}

Value summed(Value x, const Integers& axes, bool contract) {
  if (axes.empty()) return widened(x);
  return add_node(op::Reduce{.axes = axes, .keepdims = true, .contract = contract}, {widened(x)});
}

}  // namespace kiln::detail::passes::gradient
