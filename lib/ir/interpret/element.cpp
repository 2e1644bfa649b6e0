#include "ir/interpret/element.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <numbers>

#include "ir/interpret/scalar.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"

namespace kiln::detail::ir {
namespace {

using enum ScalarOp;
using Complex = std::complex<long double>;

Complex widen(const Element& z) { return {z.real.as_double(), z.imag.as_double()}; }

Literal narrow(DType part, long double x) {
  return Literal::floating(part, static_cast<double>(x));
}

Complex scaled(Complex z, long double factor) { return {z.real() * factor, z.imag() * factor}; }

Complex exp_minus_one(Complex z) {
  if (!(std::abs(z) < 1)) return std::exp(z) - 1.0L;
  return scaled(std::exp(scaled(z, 0.5L)) * std::sinh(scaled(z, 0.5L)), 2);
}

Complex log_one_plus(Complex z) {
  if (!(std::abs(z) < 0.5L)) return std::log(Complex(1 + z.real(), z.imag()));
  return scaled(std::atanh(z / (2.0L + z)), 2);
}

Complex power(Complex base, Complex exponent) {
  if (exponent == Complex()) return 1;
  if (base == Complex() && exponent.real() > 0) return 0;
  return std::exp(exponent * std::log(base));
}

Complex function(ScalarOp op, Complex z, Complex w) {
  constexpr long double ln2 = std::numbers::ln2_v<long double>;
  constexpr long double ln10 = std::numbers::ln10_v<long double>;
  switch (op) {
    case div: return z / w;
    case sqrt: return std::sqrt(z);
    case rsqrt: return Complex(1) / std::sqrt(z);
    case pow: return power(z, w);
    case exp: return std::exp(z);
    case exp2: return std::exp(scaled(z, ln2));
    case exp10: return std::exp(scaled(z, ln10));
    case expm1: return exp_minus_one(z);
    case log: return std::log(z);
    case log2: return scaled(std::log(z), 1 / ln2);
    case log10: return scaled(std::log(z), 1 / ln10);
    case log1p: return log_one_plus(z);
    case sin: return std::sin(z);
    case cos: return std::cos(z);
    case tan: return std::tan(z);
    case asin: return std::asin(z);
    case acos: return std::acos(z);
    case atan: return std::atan(z);
    case sinh: return std::sinh(z);
    case cosh: return std::cosh(z);
    case tanh: return std::tanh(z);
    case asinh: return std::asinh(z);
    case acosh: return std::acosh(z);
    case atanh: return std::atanh(z);
    default: fail("{} is not defined on complex numbers", info(op).name);
  }
}

Literal convert(Literal x, DType to) { return evaluate(cast, to, std::array{x}); }

Element cast_complex(const Element& z, DType to) {
  if (to == DType::boolean) return {Literal::integer(to, widen(z) != Complex() ? 1 : 0)};
  if (!is_complex(to)) return {convert(z.real, to)};
  return {convert(z.real, real_type(to)), convert(z.imag, real_type(to))};
}

Element on_complex(ScalarOp op, DType result, const Element& z, const Element& w) {
  const DType part = z.real.dtype;
  const auto apply = [&](ScalarOp step, Literal a, Literal b) {
    return evaluate(step, part, std::array{a, b});
  };
  switch (op) {
    case cast: return cast_complex(z, result);
    case bitcast:
      return is_complex(result) ? z : Element{{result, z.real.bits | z.imag.bits << 32}};
    case real: return {z.real};
    case imag: return {z.imag};
    case abs: return {apply(hypot, z.real, z.imag)};
    case eq:
    case ne: return {Literal::integer(result, (widen(z) == widen(w)) == (op == eq) ? 1 : 0)};
    case neg:
    case add:
    case sub: return {apply(op, z.real, w.real), apply(op, z.imag, w.imag)};
    case mul:
      return {apply(sub, apply(mul, z.real, w.real), apply(mul, z.imag, w.imag)),
              apply(add, apply(mul, z.real, w.imag), apply(mul, z.imag, w.real))};
    default: {
      const Complex value = function(op, widen(z), widen(w));
      return {narrow(part, value.real()), narrow(part, value.imag())};
    }
  }
}

Element to_complex(ScalarOp op, DType part, Literal a, Literal b) {
  if (op == complex) return {a, b};
  if (op == cast) return {convert(a, part), {part, 0}};
  return {{part, a.bits & 0xffffffffU}, {part, a.bits >> 32}};
}

}  // namespace

Element evaluate(ScalarOp op, DType result, std::span<const Element> operands) {
  const Element& first = operands.front();
  const Element& last = operands.back();
  if (op == select) return first.real.bits != 0 ? operands[1] : last;
  if (first.is_complex()) return on_complex(op, result, first, last);
  if (is_complex(result)) return to_complex(op, real_type(result), first.real, last.real);
  std::array<Literal, 3> parts;
  std::ranges::transform(operands, parts.begin(), &Element::real);
  return {evaluate(op, result, std::span(parts).first(operands.size()))};
}

Elements call(const Graph& region, const Elements& inputs) {
  Elements values(region.size());
  std::map<NodeId, Elements> tuples;
  Elements operands;
  for (NodeId id = 0; id < region.size(); ++id) {
    const Node& node = region[id];
    operands.clear();
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    if (const auto* input = node.as<op::Input>()) {
      values[id] = inputs[input->index];
    } else if (const auto* constant = node.as<op::Constant>()) {
      values[id] = {constant->value};
    } else if (const auto* loop = node.as<op::Loop>()) {
      tuples[id] = run(*loop, operands);
    } else if (const auto* result = node.as<op::Result>()) {
      values[id] = tuples[node.operands[0]][result->index];
    } else {
      values[id] = evaluate(node.as<op::Map>()->op, node.type.dtype, operands);
    }
  }
  Elements outputs;
  for (const NodeId output : region.outputs) outputs.push_back(values[output]);
  return outputs;
}

Elements run(const op::Loop& loop, Elements operands) {
  while (call(*loop.condition, operands)[0].real.bits != 0) {
    std::ranges::copy(call(*loop.body, operands), operands.begin());
  }
  operands.resize(loop.arity);
  return operands;
}

}  // namespace kiln::detail::ir
