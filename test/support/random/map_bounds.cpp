// How far a scalar operation's result may be from the interpreter's.

#include <algorithm>
#include <array>

#include "ir/interpret/primitives.hpp"
#include "ir/interpret/scalar.hpp"
#include "support/random/bounds.hpp"

namespace kiln::test {
namespace {

using namespace ir;
using detail::ScalarOp;
using enum ScalarOp;

/// Twice the largest error that OpenCL allows a function. Other tests hold each to its own figure.
constexpr double function_ulps = 32;

struct Argument {
  Element value;
  double slack = 0;
};
using Arguments = std::span<const Argument>;

bool is_one_of(ScalarOp op, std::initializer_list<ScalarOp> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

/// Whether it is monotonic in each operand, so that its extremes over a box are at the corners.
bool is_monotonic(ScalarOp op, DType result) {
  if (op == cast) return result != DType::boolean;
  return (op >= exp && op <= log1p) || (op >= floor && op <= round) ||
         is_one_of(op, {neg,  add,  sub,  mul,  div,  fma,  min,   max,   lt,    le,  sqrt,
                        cbrt, asin, acos, atan, sinh, tanh, asinh, acosh, atanh, erf, erfc});
}

Literal corner(const Argument& x, bool upper) {
  const Literal value = x.value.real;
  if (x.slack == 0) return value;
  if (x.slack == either_zero && value.as_double() == 0) {
    return Literal::floating(value.dtype, upper ? 0.0 : -0.0);
  }
  return Literal::floating(value.dtype, value.as_double() + (upper ? x.slack : -x.slack));
}

/// How far the operands' own slack can move the result.
double spread(ScalarOp op, Arguments arguments, Literal result) {
  if (is_one_of(op, {abs, sin, cos})) return arguments[0].slack;
  if (!is_monotonic(op, result.dtype)) return unknown;
  if (op == div && std::abs(number(arguments[1].value)) <= arguments[1].slack) return unknown;
  double distance = 0;
  std::array<Literal, 3> at;
  for (unsigned which = 0; which < 1U << arguments.size(); ++which) {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      at[i] = corner(arguments[i], (which >> i & 1) != 0);
    const Literal moved = evaluate(op, result.dtype, std::span(at).first(arguments.size()));
    if (moved == result || (std::isnan(moved.as_double()) && std::isnan(result.as_double())))
      continue;
    const double gap = std::abs(moved.as_double() - result.as_double());
    if (!is_float(result.dtype) || !std::isfinite(gap)) return unknown;
    distance = std::max({distance, gap * 1.001, either_zero});
  }
  // Operands that may cross a pole or the edge of the domain can give NaN at every corner alone.
  return std::isnan(result.as_double()) && op >= sqrt && arguments[0].slack >= 1 ? unknown
                                                                                 : distance;
}

/// The slack of a function that is not exactly rounded, whose exact result is within `moved`.
double with_rounding(const Element& result, double moved, double condition) {
  const DType dtype = result.real.dtype;
  if (!is_finite(number(result))) return moved;
  const Precision precision(dtype);
  const double size = std::abs(number(result)) + moved;
  const double ulps = is_half(dtype) ? 2 : function_ulps;
  const double slack =
      moved + (ulps * precision.epsilon * condition * (size + precision.least_normal));
  return size + slack < precision.greatest ? slack : unknown;
}

double complex_slack(ScalarOp op, Arguments arguments, const Element& result, double inherited) {
  if (is_one_of(op, {complex, real, imag, neg})) return inherited;
  if (inherited > 0) return unknown;
  if (is_one_of(op, {cast, add, sub, mul, eq, ne})) return 0;
  const std::complex<double> z = number(arguments.front().value);
  const std::complex<double> w = number(arguments.back().value);
  if (!is_finite(z) || !is_finite(w) || !is_finite(number(result))) return unknown;
  // These round an angle or an exponent before they use it.
  double condition = 1;
  if (op == exp2 || op == exp10) condition += 3 * std::abs(z.imag());
  if (op == pow && z != 0.0) condition += std::abs(w) * std::abs(std::log(z));
  const bool lost = condition > 1e4 || (op == div && std::abs(z) < 1e-30 && z != 0.0);
  return lost ? unknown : with_rounding(result, 0, condition);
}

double element_slack(ScalarOp op, Arguments arguments, const Element& result) {
  const Element& first = arguments.front().value;
  const Element& last = arguments.back().value;
  if (op == select)
    return arguments[0].slack > 0 ? unknown : arguments[first.real.bits != 0 ? 1 : 2].slack;
  const double inherited = std::ranges::max(arguments, {}, &Argument::slack).slack;
  const bool has_nan = std::isnan(last.real.as_double()) || std::isnan(last.imag.as_double());
  if (inherited == unknown || (has_nan && (op == bitcast || op == copysign))) return unknown;
  if (op == bitcast) return inherited > 0 ? unknown : 0;
  if (first.is_complex() || result.is_complex())
    return complex_slack(op, arguments, result, inherited);

  const double moved = inherited > 0 ? spread(op, arguments, result.real) : 0;
  if (op == lgamma) {  // its error is absolute near its zeros
    return with_rounding(result, moved + (function_ulps * Precision(first.real.dtype).epsilon), 1);
  }
  if (!is_exactly_rounded(op, first.real.dtype)) return with_rounding(result, moved, 1);
  const bool zeros = is_float(first.real.dtype) && number(first) == 0.0 && number(last) == 0.0;
  if ((op == min || op == max) && zeros && (first != last || inherited > 0)) {
    return std::max(moved, either_zero);
  }
  return moved;
}

/// A quotient counts, since the optimiser may turn it into a product.
bool rounds_product(ScalarOp op, Arguments arguments, const Element& result) {
  if ((op != mul && op != div) || !is_float(result.real.dtype) || result.is_complex()) return false;
  const double a = arguments[0].value.real.as_double();
  const double b = arguments[1].value.real.as_double();
  const double c = result.real.as_double();
  if (!std::isfinite(a) || !std::isfinite(b) || a == 0 || b == 0) return false;
  return std::abs(c) < 1e-290 || (op == mul ? std::fma(a, b, -c) : std::fma(c, b, -a)) != 0;
}

}  // namespace

Slack map_slack(const Node& node, Operands operands, Expected& result) {
  const ScalarOp op = node.as<op::Map>()->op;
  Slack slack(node.type.count());
  std::vector<Argument> arguments(operands.size());
  interpreter::for_each_index(node.type.shape, [&](const Shape& index, std::int64_t position) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::int64_t source = interpreter::position_of(index, operands[i]->value.type.shape);
      arguments[i] = {operands[i]->value.at(source), operands[i]->slack_at(source)};
    }
    const Element value = result.value.at(position);
    slack[position] = element_slack(op, arguments, value);
    result.rounded_product = result.rounded_product || rounds_product(op, arguments, value);
  });
  return slack;
}

}  // namespace kiln::test
