#include "kiln/activations.hpp"

#include "api/arithmetic.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"

namespace kiln::detail::ops {
namespace {

using In = const Handle&;
using ir::CompositeKind;

/// `alpha` is a handle or a number.
Handle elu(In x, auto alpha) {
  const Handle positive = x > 0;
  return select(positive, x, std::move(alpha) * map(Op::expm1, select(positive, 0, x)));
}

Handle softplus(In x) {
  return composite({CompositeKind::softplus}, x,
                   map(Op::max, x, 0) + map(Op::log1p, map(Op::exp, -map(Op::abs, x))));
}

Handle gated(CompositeKind kind, In x) {
  return composite({kind}, x, gates::bounded_below(x) * gates::gate(kind, x));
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

Handle activated(Activation activation, In x, Term alpha) {
  switch (activation) {
    case Activation::relu: return composite({CompositeKind::relu}, x, map(Op::max, x, 0));
    case Activation::leaky_relu: return leaky("leaky_relu", x, std::move(alpha));
    case Activation::prelu: return leaky("prelu", x, along_channels(x, std::move(alpha)));
    case Activation::elu: return elu(x, parameter("elu", x, std::move(alpha)));
    case Activation::selu: return elu(x, 1.6732632423543773) * 1.0507009873554805;
    case Activation::gelu: return gated(CompositeKind::gelu, x);
    case Activation::gelu_tanh: return gated(CompositeKind::gelu_tanh, x);
    case Activation::gelu_sigmoid: return gated(CompositeKind::gelu_sigmoid, x);
    case Activation::sigmoid: return sigmoid(x);
    case Activation::silu: return gated(CompositeKind::silu, x);
    case Activation::softplus: return softplus(x);
  }
  fail("no activation has the number {}", static_cast<int>(activation));
}

}  // namespace

Handle activate(Activation activation, DType type, Handle x, Term alpha) {
  const DType working = activation == Activation::relu ? type : working_type(type);
  return cast(activated(activation, cast(std::move(x), working), std::move(alpha)), type);
}

}  // namespace kiln::detail::ops
