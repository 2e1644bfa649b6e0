// The pullbacks of the composites that have a derivative of their own.

#include "ir/builder/composites.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using Kind = ir::CompositeKind;
using namespace gates;

/// The derivative of a gate, whose value at `x` is `s`.
Value gate_slope(Kind kind, Value x, Value s) {
  switch (kind) {
    case Kind::gelu: return map(Op::exp, x * x * -0.5) * (std::numbers::inv_sqrtpi * sqrt_half);
    case Kind::gelu_tanh: return s * (1 - s) * fma(x * x, 3 * cubic, linear);
    case Kind::gelu_sigmoid: return s * (1 - s) * steepness;
    default: return s * (1 - s);
  }
}

/// The derivative of x * gate(x). The bounds keep an infinity from meeting a zero.
Value gated_slope(Kind kind, Value x) {
  const Value near = select(x > saturated, saturated, bounded_below(x));
  const Value value = gate(kind, near);
  return fma(near, gate_slope(kind, near, value), value);
}

/// The elements that equal the extreme share `g` equally. A NaN equals nothing, and gets none.
Value to_extremes(const Step& step, const Integers& axes) {
  const Shape kept = with_ones(shape_of(step.x()), axes);
  const Value won = equal(step.x(), reshaped(step.y, kept));
  const Value g = widened(reshaped(step.g, kept));
  return select(won, g / max(summed(cast(won, g.dtype()), axes, step.contract()), 1), 0);
}

Value to_first_max(const Step& step, const Integers& axes) {
  const Value x = step.x();
  const Shape whole = shape_of(x);
  const Shape window(std::span(whole.end() - axes.size(), whole.end()));
  const Value places = positions(*x.graph, index_type(ir::element_count(window)), window);
  const op::Reduce argmax{
      .combiner = ir::Combiner::argmax, .axes = axes, .contract = step.contract()};
  Value first = cast(add_node(argmax, {x}), places.dtype());
  if (step.node.operands.size() > 2) {
    const Value lowest = constant(*x.graph, ir::Literal::lowest(x.dtype()));
    first = select(equal(step.y, lowest), cast(step.x(2), places.dtype()), first);
  }
  const Shape kept = with_ones(whole, axes);
  return select(equal(places, reshaped(first, kept)), reshaped(step.g, kept), 0);
}

Value pulled_back(const Step& step, const op::Composite& function) {
  const Value x = step.x();
  const Value y = step.y;
  const Value g = step.g;
  switch (function.kind) {
    // It reads the result, so the operand need not be stored for it.
    case Kind::relu: return select(y <= 0, 0, g);
    case Kind::sigmoid: return g * (y * (1 - y));
    case Kind::softplus: return g * sigmoid(x);
    case Kind::gelu:
    case Kind::gelu_tanh:
    case Kind::gelu_sigmoid:
    case Kind::silu: return g * gated_slope(function.kind, x);
    case Kind::softmax: return y * (g - summed(g * y, function.axes, step.contract()));
    case Kind::negative_power: return g * conjugate(y / x) * step.x(2);
    case Kind::nan_extreme: return to_extremes(step, function.axes);
    case Kind::first_max: return to_first_max(step, function.axes);
    case Kind::stop_gradient: return zeros_like(x);
    case Kind::determinant:
      return reshaped(g, with_ones(shape_of(x), function.axes)) * determinant_slope(x);
    case Kind::pseudo_inverse: return through_pseudo_inverse(x, y, g);
    case Kind::refined: return g;
    case Kind::euclidean_norm: {
      const Value length = select(equal(y, 0), 1, y);
      const auto part = [&](Value of_x) { return g * (of_x / length); };
      return is_complex(x.dtype()) ? complex(part(real(x)), part(imag(x))) : part(x);
    }
  }
  fail("no composite has the number {}", static_cast<int>(function.kind));
}

}  // namespace

void rule(const Step& step, const op::Composite& function) {
  step.give(0, pulled_back(step, function));
}

}  // namespace kiln::detail::passes::gradient
