#include "passes/products/views.hpp"

#include <algorithm>

#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes::formula {
namespace {

Value view(const ir::Operation& operation, Value x, const Shape& shape) {
  return {x.graph, x.graph->add(operation, {x.dtype(), shape}, {x.id})};
}

}  // namespace

Shape shape_of(Value x) { return (*x.graph)[x.id].type.shape; }

Value reshape(Value x, const Shape& shape) {
  if (const ir::Node& node = (*x.graph)[x.id]; node.is<ir::op::Reshape>()) x.id = node.operands[0];
  return shape_of(x) == shape ? x : view(ir::op::Reshape{}, x, shape);
}

Value transpose(Value x, const Integers& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Shape from = shape_of(x);
  Shape shape;
  for (const std::int64_t axis : permutation) shape.push_back(from[axis]);
  return view(ir::op::Transpose{permutation}, x, shape);
}

Value strided(Value x, const Shape& shape, const Integers& strides, std::int64_t offset) {
  return view(ir::op::Strided{strides, offset}, x, shape);
}

Value crop(Value x, const Integers& starts, const Shape& shape) {
  Shape padded = shape_of(x);
  ir::op::Pad pad;
  ir::op::Slice slice{.steps = Integers(shape.size(), 1)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    pad.before.push_back(std::max<std::int64_t>(-starts[axis], 0));
    slice.starts.push_back(starts[axis] + pad.before[axis]);
    padded[axis] = std::max(padded[axis], starts[axis] + shape[axis]) + pad.before[axis];
  }
  if (padded != shape_of(x)) {
    const ir::NodeId zero = add_constant(*x.graph, {x.dtype(), 0});
    x.id = x.graph->add(pad, {x.dtype(), padded}, {x.id, zero});
  }
  return padded == shape ? x : view(slice, x, shape);
}

Value flip(Value x, std::size_t first) {
  const Shape shape = shape_of(x);
  ir::op::Slice slice{Integers(shape.size()), Integers(shape.size(), 1)};
  for (std::size_t axis = first; axis < shape.size(); ++axis) {
    slice.starts[axis] = shape[axis] - 1;
    slice.steps[axis] = -1;
  }
  return view(slice, x, shape);
}

}  // namespace kiln::detail::passes::formula
