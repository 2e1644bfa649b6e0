// The pullbacks of matrix products and convolutions, which are others of their kind.

#include "ir/builder/matrices.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

/// The rows of a batch of matrices as one matrix.
Value stacked(Value x) {
  const Shape shape = shape_of(x);
  return reshaped(x, {ir::element_count(shape) / shape.back(), shape.back()});
}

}  // namespace

void rule(const Step& step, const op::Matmul& matmul) {
  const Value a = step.x(0);
  const Value b = step.x(1);
  if (step.wants(0)) step.give(0, add_node(matmul, {step.g, adjoint(b)}));
  if (!step.wants(1)) return;
  if (shape_of(b).size() == 2) {  // the sum over the batch is then part of the product
    step.give(1, add_node(matmul, {adjoint(stacked(a)), stacked(step.g)}));
  } else {
    step.give(1, add_node(matmul, {adjoint(a), step.g}));
  }
}

void rule(const Step& step, const op::Conv& conv) {
  using enum op::ConvKind;
  const auto give = [&](std::size_t i, op::ConvKind kind, Value first, Value second) {
    if (!step.wants(i)) return;
    op::Conv other = conv;
    other.kind = kind;
    step.give(i, add_node(other, {first, second}, ir::Type{first.dtype(), shape_of(step.x(i))}));
  };
  const Value a = conjugate(step.x(0));
  const Value b = conjugate(step.x(1));
  switch (conv.kind) {
    case forward:
      give(0, backward_data, step.g, b);
      give(1, backward_filter, a, step.g);
      break;
    case backward_data:
      give(0, forward, step.g, b);
      give(1, backward_filter, step.g, a);
      break;
    case backward_filter:
      give(0, backward_data, b, step.g);
      give(1, forward, a, step.g);
      break;
  }
}

}  // namespace kiln::detail::passes::gradient
