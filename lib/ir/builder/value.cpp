#include "ir/builder/value.hpp"

#include <algorithm>
#include <limits>

namespace kiln::detail::ir {

using formula::Value;

Value Builder<Value>::constant(Value peer, const Number& number, DType dtype) {
  const DType part = real_type(dtype);
  const Value first =
      formula::constant(*peer.graph, number.is_integral() ? Literal::integer(part, number.integer)
                                                          : Literal::floating(part, number.real));
  return is_complex(dtype) ? complex(first, number.imag) : first;
}

Value Builder<Value>::map(ScalarOp op, DType result, std::span<Value> operands) {
  std::optional<Type> type;
  if (op == ScalarOp::cast || op == ScalarOp::bitcast) type = {result, shape_of(operands[0])};
  return formula::add_node(op::Map{op}, {operands.begin(), operands.end()}, type);
}

Value Builder<Value>::composite(op::Composite function, std::span<Value> operands) {
  return formula::add_node(std::move(function), {operands.begin(), operands.end()});
}

namespace formula {
namespace {

Value view(Operation operation, Value x, const Shape& shape) {
  return add_node(std::move(operation), {x}, Type{x.dtype(), shape});
}

op::Slice whole_slice(const Shape& shape) {
  return {Integers(shape.size(), 0), Integers(shape.size(), 1)};
}

}  // namespace

Value Value::constant(const Number& number) const {
  return Builder<Value>::constant(*this, number, dtype());
}

Value add_node(Graph& graph, Operation operation, const std::vector<Value>& operands,
               const std::optional<Type>& type) {
  std::vector<NodeId> ids(operands.size());
  std::ranges::transform(operands, ids.begin(), &Value::id);
  const Type inferred = infer_type(graph, operation, ids, type);
  return {&graph, graph.add(std::move(operation), inferred, std::move(ids))};
}

Value add_node(Operation operation, const std::vector<Value>& operands,
               const std::optional<Type>& type) {
  return add_node(*operands.front().graph, std::move(operation), operands, type);
}

Value constant(Graph& graph, Literal value) { return add_node(graph, op::Constant{value}, {}); }

Value integer(Value peer, DType dtype, std::int64_t number) {
  return constant(*peer.graph, Literal::integer(dtype, number));
}

Value zeros_like(Value x) { return broadcast(x.constant(0), shape_of(x)); }

Value positions(Graph& graph, DType dtype, const Shape& shape) {
  return reshaped(add_node(graph, op::Iota{}, {}, Type{dtype, element_count(shape)}), shape);
}

Value coordinate(Graph& graph, DType dtype, const Shape& shape, std::size_t axis) {
  Shape column = shape[axis];
  while (axis + column.size() < shape.size()) column.push_back(1);
  return positions(graph, dtype, column);
}

DType index_type(std::int64_t count) {
  return count <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
}

Shape with_extent(Shape shape, std::size_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

Value reshaped(Value x, const Shape& shape) {
  return shape_of(x) == shape ? x : view(op::Reshape{}, x, shape);
}

Value broadcast(Value x, const Shape& shape) {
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

Value strided(Value x, const Shape& shape, const op::Strided& layout) {
  return view(layout, x, shape);
}

Value flipped(Value x, std::size_t axis, std::size_t count) {
  const Shape shape = shape_of(x);
  op::Slice slice = whole_slice(shape);
  bool moves = false;
  for (const std::size_t end = axis + count; axis < end; ++axis) {
    slice.starts[axis] = shape[axis] - 1;
    slice.steps[axis] = -1;
    moves |= shape[axis] > 1;
  }
  return moves ? view(slice, x, shape) : x;
}

Value sliced(Value x, std::size_t axis, std::int64_t start, std::int64_t count) {
  const Shape shape = shape_of(x);
  if (count == shape[axis]) return x;
  op::Slice slice = whole_slice(shape);
  slice.starts[axis] = start;
  return view(slice, x, with_extent(shape, axis, count));
}

Value padded(Value x, const Integers& before, const Shape& shape) {
  if (shape_of(x) == shape) return x;
  return add_node(op::Pad{before}, {x, x.constant(0)}, Type{x.dtype(), shape});
}

Value padded(Value x, std::size_t axis, std::int64_t before, std::int64_t extent) {
  const Shape shape = with_extent(shape_of(x), axis, extent);
  Integers starts(shape.size(), 0);
  starts[axis] = before;
  return padded(x, starts, shape);
}

Value cropped(Value x, const Integers& starts, const Shape& shape) {
  Shape whole = shape_of(x);
  Integers before;
  op::Slice slice = whole_slice(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    before.push_back(std::max<std::int64_t>(-starts[axis], 0));
    slice.starts[axis] = starts[axis] + before[axis];
    whole[axis] = std::max(whole[axis], starts[axis] + shape[axis]) + before[axis];
  }
  x = padded(x, before, whole);
  return whole == shape ? x : view(slice, x, shape);
}

Value summed(Value x, const Integers& axes, bool contract) {
  if (axes.empty()) return widened(x);
  return add_node(op::Reduce{.axes = axes, .keepdims = true, .contract = contract}, {widened(x)});
}

}  // namespace formula
}  // namespace kiln::detail::ir
