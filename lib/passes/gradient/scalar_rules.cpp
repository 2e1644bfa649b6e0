// The pullbacks of scalar operations: `g` times the conjugate of a partial derivative. Each is
// differentiated in its turn, so where a `select` avoids a pole, the branch that is not taken gets
// a harmless operand too.

#include <numbers>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

/// A divisor for a numerator that is zero whenever it is.
Value nonzero(Value x) { return select(equal(x, 0), 1, x); }

/// The derivative of lgamma: reflected if x <= 0, then moved up until the asymptotic series holds.
Value digamma(Value x) {
  constexpr int steps = 12;
  const Value positive = 0 < x;
  const Value turn = select(positive, 0.5, x);
  const Value reflection = pi * map(Op::cospi, turn) / map(Op::sinpi, turn);
  const Value z = select(positive, x, 1 - x);
  const Value far = z + steps;
  const Value w = 1 / (far * far);
  Value series = x.constant(0);
  for (const double c : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + c) * w;
  }
  Value sum = map(Op::log, far) - 0.5 / far - series;
  for (int k = steps; k-- > 0;) sum = sum - 1 / (z + k);
  return sum - reflection;
}

/// dy/dx for y = operation(x).
Value slope(Op operation, Value x, Value y) {
  switch (operation) {
    case Op::sqrt: return 0.5 / y;
    case Op::cbrt: return 1 / (3 * y * y);
    case Op::exp: return y;
    case Op::exp2: return y * ln2;
    case Op::exp10: return y * ln10;
    case Op::expm1: return map(Op::exp, x);
    case Op::log2: return (1 / ln2) / x;
    case Op::log10: return (1 / ln10) / x;
    case Op::sin: return cos(x);
    case Op::cos: return -sin(x);
    case Op::tan: return 1 + y * y;
    case Op::asin: return map(Op::rsqrt, (1 - x) * (1 + x));
    case Op::acos: return -map(Op::rsqrt, (1 - x) * (1 + x));
    case Op::atan: return 1 / (1 + x * x);
    case Op::sinh: return map(Op::cosh, x);
    case Op::cosh: return map(Op::sinh, x);
    case Op::tanh: return (1 - y) * (1 + y);
    case Op::asinh: return is_float(x.dtype()) ? 1 / hypot(x, 1) : map(Op::rsqrt, 1 + x * x);
    case Op::acosh: return map(Op::rsqrt, x - 1) * map(Op::rsqrt, x + 1);
    case Op::atanh: return 1 / ((1 - x) * (1 + x));
    case Op::sinpi: return pi * map(Op::cospi, x);
    case Op::cospi: return -pi * map(Op::sinpi, x);
    case Op::tanpi: return pi * (1 + y * y);
    case Op::erf: return 2 * inv_sqrtpi * map(Op::exp, -x * x);
    case Op::erfc: return -2 * inv_sqrtpi * map(Op::exp, -x * x);
    case Op::tgamma: return y * digamma(x);
    case Op::lgamma: return digamma(x);
    default: fail("{} has no derivative", ir::info(operation).name);
  }
}

Value through_unary(Op operation, Value x, Value y, Value g) {
  switch (operation) {
    case Op::cast: return g;
    case Op::neg: return -g;
    case Op::log: return g / conjugate(x);
    case Op::log1p: return g / conjugate(1 + x);
    // The cube alone may leave the range where its product with `g` does not.
    case Op::rsqrt: return -0.5 * g * conjugate(y) * conjugate(y) * conjugate(y);
    case Op::real: return complex(g, 0);
    case Op::imag: return complex(0, g);
    case Op::abs:
      if (is_float(x.dtype())) return select(equal(x, 0), 0, select(x < 0, -g, g));
      return complex(g * (real(x) / nonzero(y)), g * (imag(x) / nonzero(y)));
    default: return g * conjugate(slope(operation, x, y));
  }
}

/// For the first operand of y = operation(a, b), or else for the second.
Value through_binary(Op operation, bool first, Value a, Value b, Value y, Value g) {
  const Value own = first ? a : b;
  const Value other = first ? b : a;
  switch (operation) {
    case Op::add: return g;
    case Op::sub: return first ? g : -g;
    case Op::mul:
    case Op::fma: return g * conjugate(other);
    case Op::div: return first ? g / conjugate(b) : -(g / conjugate(b)) * conjugate(y);
    case Op::rem: return first ? g : g * map(Op::round, (y - a) / b);
    case Op::min:
    case Op::max: return select(equal(a, b), g * 0.5, select(~attains(own, y), 0, g));
    case Op::pow:
      if (!first) return g * conjugate(y * map(Op::log, nonzero(a)));
      return g * conjugate(b * map(Op::pow, select(equal(a, 0) & equal(b, 0), 1, a), b - 1));
    case Op::atan2: {
      const Value radius = nonzero(hypot(a, b));
      return g * ((first ? b : -a) / radius / radius);
    }
    case Op::hypot: return g * (own / nonzero(y));
    case Op::copysign: return select(equal(copysign(1, a), copysign(1, b)), g, -g);
    case Op::nextafter: return g;
    case Op::ldexp: return map(Op::ldexp, g, b);
    case Op::complex: return first ? real(g) : imag(g);
    default: fail("{} has no derivative", ir::info(operation).name);
  }
}

}  // namespace

bool is_smooth(ScalarOp operation) {
  return operation != Op::bitcast && (operation < Op::floor || operation > Op::round);
}

void rule(const Step& step, const op::Map& operation) {
  const Value g = widened(step.g);
  const Value y = widened(step.y);
  const Value a = widened(step.x(0));
  if (step.node.operands.size() == 1) return step.give(0, through_unary(operation.op, a, y, g));
  if (operation.op == Op::select) {
    step.give(1, select(a, g, 0));
    step.give(2, select(a, 0, g));
    return;
  }
  const Value b = widened(step.x(1));
  // These two take only a direction from their second operand.
  const bool steered = operation.op == Op::copysign || operation.op == Op::nextafter;
  if (step.wants(0)) step.give(0, through_binary(operation.op, true, a, b, y, g));
  if (step.wants(1) && !steered) step.give(1, through_binary(operation.op, false, a, b, y, g));
  if (operation.op == Op::fma) step.give(2, g);
}

}  // namespace kiln::detail::passes::gradient
