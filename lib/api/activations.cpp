#include "kiln/activations.hpp"

#include <numbers>

#include "api/arithmetic.hpp"
#include "api/gradient_rule.hpp"
#include "api/views.hpp"

namespace kiln::detail::ops {
namespace {

using In = const Handle&;

/// Beyond this, every gate is exactly 0 or 1.
constexpr double saturated = 1e4;
constexpr double sqrt_half = std::numbers::sqrt2 / 2;

/// Its gradient reads the result, so the operand need not be stored for it.
Handle relu(In x) {
  return with_gradient(x, map(Op::max, x, 0), [](In, In y, In g) { return select(y <= 0, 0, g); });
}

Handle elu(In x, Value alpha) {
  const Handle positive = x > 0;
  return select(positive, x, std::move(alpha) * map(Op::expm1, select(positive, 0, x)));
}

Handle sigmoid(In x) {
  return with_gradient(x, 1 / (1 + map(Op::exp, -x)),
                       [](In, In y, In g) { return g * (y * (1 - y)); });
}

Handle softplus(In x) {
  const Handle y = map(Op::max, x, 0) + map(Op::log1p, map(Op::exp, -map(Op::abs, x)));
  return with_gradient(x, y, [](In operand, In, In g) { return g * sigmoid(operand); });
}

/// A function that rises from 0 to 1, and its derivative, which may use its value.
struct Gate {
  Handle (*value)(In x);
  Handle (*slope)(In x, In value);
};

constexpr Gate normal_gate{
    [](In x) { return fma(map(Op::erf, x * sqrt_half), 0.5, 0.5); },
    [](In x, In) { return map(Op::exp, x * x * -0.5) * (std::numbers::inv_sqrtpi * sqrt_half); }};

// (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel.
constexpr double linear = 4 * std::numbers::inv_sqrtpi * sqrt_half;
constexpr double cubic = 0.044715 * linear;
constexpr Gate tanh_gate{[](In x) { return sigmoid(x * fma(x * x, cubic, linear)); },
                         [](In x, In s) { return s * (1 - s) * fma(x * x, 3 * cubic, linear); }};

constexpr double steepness = 1.702;
constexpr Gate steep_gate{[](In x) { return sigmoid(x * steepness); },
                          [](In, In s) { return s * (1 - s) * steepness; }};

constexpr Gate sigmoid_gate{sigmoid, [](In, In s) { return s * (1 - s); }};

Handle bounded_below(In x) { return select(x < -saturated, -saturated, x); }

/// `x * gate(x)`. The bounds keep an infinity from meeting a zero.
Handle gated(In x, Gate gate) {
  return with_gradient(x, bounded_below(x) * gate.value(x), [gate](In operand, In, In g) {
    const Handle near = select(operand > saturated, saturated, bounded_below(operand));
    const Handle value = gate.value(near);
    return g * fma(near, gate.slope(near, value), value);
  });
}

/// A parameter in the type of `x`, with which it must broadcast.
Handle parameter(const char* name, In x, Term alpha) {
  Handle value = convert(name, std::move(alpha), dtype(x));
  common_shape(name, shape(x), shape(value));
  return value;
}

Term along_channels(In x, Term alpha) {
  if (!alpha.value || rank(alpha.value) != 1 || rank(x) < 2) return alpha;
  if (count(alpha.value) != 1 && count(alpha.value) != shape(x)[1]) {
    fail<ShapeError>("prelu: {} slopes do not match axis 1 of the shape {}", count(alpha.value),
                     to_string(shape(x)));
  }
  return Term(with_trailing_ones(std::move(alpha.value), rank(x) - 2));
}

Handle leaky(const char* name, In x, Term alpha) {
  return select(x > 0, x, x * parameter(name, x, std::move(alpha)));
}

Handle formula(Activation activation, In x, Term alpha) {
  switch (activation) {
    case Activation::relu: return relu(x);
    case Activation::leaky_relu: return leaky("leaky_relu", x, std::move(alpha));
    case Activation::prelu: return leaky("prelu", x, along_channels(x, std::move(alpha)));
    case Activation::elu: return elu(x, parameter("elu", x, std::move(alpha)));
    case Activation::selu: return elu(x, 1.6732632423543773) * 1.0507009873554805;
    case Activation::gelu: return gated(x, normal_gate);
    case Activation::gelu_tanh: return gated(x, tanh_gate);
    case Activation::gelu_sigmoid: return gated(x, steep_gate);
    case Activation::sigmoid: return sigmoid(x);
    case Activation::silu: return gated(x, sigmoid_gate);
    case Activation::softplus: return softplus(x);
  }
  fail("no activation has the number {}", static_cast<int>(activation));
}

}  // namespace

Handle activate(Activation activation, DType type, Handle x, Term alpha) {
  const DType working = activation == Activation::relu ? type : working_type(type);
  return cast(formula(activation, cast(std::move(x), working), std::move(alpha)), type);
}

}  // namespace kiln::detail::ops
