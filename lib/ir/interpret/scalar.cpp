#include "ir/interpret/scalar.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"
#include "ir/type.hpp"

namespace kiln::detail::ir {
namespace {

using enum ScalarOp;

[[noreturn]] void undefined(ScalarOp op, DType dtype) {
  fail("{} is not defined on {}", info(op).name, name_of(dtype));
}

Literal saturate(double value, DType to) {
  const Literal lowest = Literal::lowest(to);
  const Literal highest = Literal::highest(to);
  if (std::isnan(value)) return {to, 0};
  if (value <= lowest.as_double()) return lowest;
  if (value >= highest.as_double()) return highest;
  if (to == DType::u64) return {to, static_cast<std::uint64_t>(value)};
  return Literal::integer(to, static_cast<std::int64_t>(value));
}

Literal converted(Literal x, DType to) {
  if (x.dtype == to) return x;
  if (to == DType::boolean) return Literal::integer(to, x.as_double() != 0 ? 1 : 0);
  if (is_float(x.dtype)) {
    return is_float(to) ? Literal::floating(to, x.as_double()) : saturate(x.as_double(), to);
  }
  if (x.dtype == DType::u64 && is_float(to)) {
    return Literal::floating(to, to == DType::f64 ? x.as_double() : static_cast<float>(x.bits));
  }
  return Literal::integer(to, x.as_integer());
}

template <class T>
bool compare(ScalarOp op, T a, T b) {
  if (op == eq || op == ne) return (a == b) == (op == eq);
  return op == lt ? a < b : a <= b;
}

bool compare(ScalarOp op, Literal a, Literal b) {
  if (is_float(a.dtype)) return compare(op, a.as_double(), b.as_double());
  if (is_signed(a.dtype)) return compare(op, a.as_integer(), b.as_integer());
  return compare(op, a.bits, b.bits);
}

std::uint64_t divide(ScalarOp op, Literal a, Literal b) {
  if (b.bits == 0) return 0;
  if (!is_signed(a.dtype)) return op == div ? a.bits / b.bits : a.bits % b.bits;
  const std::int64_t x = a.as_integer();
  const std::int64_t y = b.as_integer();
  if (y == -1) return op == div ? 0 - a.bits : 0;
  return static_cast<std::uint64_t>(op == div ? x / y : x % y);
}

std::uint64_t power(Literal base, Literal exponent) {
  const bool reciprocal = is_signed(exponent.dtype) && exponent.as_integer() < 0;
  if (reciprocal && base.as_integer() != 1 && base.as_integer() != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t x = base.bits, n = exponent.bits; n != 0; x *= x, n >>= 1) {
    if ((n & 1) != 0) result *= x;
  }
  return result;
}

/// The result before it wraps to the operands' type.
std::uint64_t on_integers(ScalarOp op, Literal a, Literal b) {
  const unsigned width = 8 * size_of(a.dtype);
  const bool negative = is_signed(a.dtype) && a.as_integer() < 0;
  switch (op) {
    case neg: return 0 - a.bits;
    case abs: return negative ? 0 - a.bits : a.bits;
    case add: return a.bits + b.bits;
    case sub: return a.bits - b.bits;
    case mul: return a.bits * b.bits;
    case div:
    case rem: return divide(op, a, b);
    case mul_hi: return static_cast<std::uint64_t>((__uint128_t{a.bits} * b.bits) >> width);
    case min: return compare(lt, b, a) ? b.bits : a.bits;
    case max: return compare(lt, a, b) ? b.bits : a.bits;
    case bit_not: return a.dtype == DType::boolean ? a.bits ^ 1 : ~a.bits;
    case bit_and: return a.bits & b.bits;
    case bit_or: return a.bits | b.bits;
    case bit_xor: return a.bits ^ b.bits;
    case shl: return b.bits < width ? a.bits << b.bits : 0;
    case shr:
      if (negative) return a.as_integer() >> std::min<std::uint64_t>(b.bits, 63);
      return b.bits < width ? a.bits >> b.bits : 0;
    case popcount: return std::popcount(a.bits);
    case pow: return power(a, b);
    default: undefined(op, a.dtype);
  }
}

// The argument is reduced exactly, so these are accurate everywhere and their zeros are exact.
long double sin_pi(double x) {
  long double r = std::remainder(x, 2.0);
  if (std::abs(r) > 0.5) r = std::copysign(1.0L, r) - r;
  return r == 0 ? std::copysign(0.0, x) : std::sin(std::numbers::pi_v<long double> * r);
}

long double cos_pi(double x) {
  return std::sin(std::numbers::pi_v<long double> * (0.5L - std::abs(std::remainder(x, 2.0))));
}

double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);  // std::lgamma writes a global
}

double quieted(double x) { return std::isnan(x) ? NAN : x; }

/// Computes in double. For the exactly rounded operations, rounding that to f32 gives the same as
/// computing in f32, because double has more than twice the digits.
double on_floats(ScalarOp op, Literal first, Literal second, Literal third) {
  const double a = first.as_double();
  const double b = second.as_double();
  const bool wide = first.dtype == DType::f64;
  switch (op) {
    case neg: return -a;
    case abs: return std::abs(a);
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case rem: return std::fmod(a, b);
    case fma:
      if (wide) return std::fma(a, b, third.as_double());
      return std::fma(static_cast<float>(a), static_cast<float>(b),
                      static_cast<float>(third.as_double()));
    case min: return std::isnan(b) || b < a ? b : a;
    case max: return std::isnan(b) || b > a ? b : a;
    case sqrt: return std::sqrt(a);
    case rsqrt: return static_cast<double>(1 / std::sqrt(static_cast<long double>(a)));
    case cbrt: return std::cbrt(a);
    case pow: return std::pow(quieted(a), quieted(b));
    case exp: return std::exp(a);
    case exp2: return std::exp2(a);
    case exp10: return std::pow(10.0, a);
    case expm1: return std::expm1(a);
    case log: return std::log(a);
    case log2: return std::log2(a);
    case log10: return std::log10(a);
    case log1p: return std::log1p(a);
    case sin: return std::sin(a);
    case cos: return std::cos(a);
    case tan: return std::tan(a);
    case asin: return std::asin(a);
    case acos: return std::acos(a);
    case atan: return std::atan(a);
    case sinh: return std::sinh(a);
    case cosh: return std::cosh(a);
    case tanh: return std::tanh(a);
    case asinh: return std::asinh(a);
    case acosh: return std::acosh(a);
    case atanh: return std::atanh(a);
    case sinpi: return static_cast<double>(sin_pi(a));
    case cospi: return static_cast<double>(cos_pi(a));
    case tanpi: return static_cast<double>(sin_pi(a) / cos_pi(a));
    case atan2: return std::atan2(a, b);
    case hypot: return std::hypot(quieted(a), quieted(b));
    case erf: return std::erf(a);
    case erfc: return std::erfc(a);
    case tgamma: return std::tgamma(a);
    case lgamma: return log_gamma(a);
    case floor: return std::floor(a);
    case ceil: return std::ceil(a);
    case trunc: return std::trunc(a);
    case round: return std::copysign(std::isinf(a) ? a : a - std::remainder(a, 1.0), a);
    case copysign: return std::copysign(a, b);
    case nextafter:
      if (wide) return std::nextafter(a, b);
      return std::nextafter(static_cast<float>(a), static_cast<float>(b));
    case ldexp: return std::ldexp(a, static_cast<int>(second.as_integer()));
    default: undefined(op, first.dtype);
  }
}

}  // namespace

Literal evaluate(ScalarOp op, DType result, std::span<const Literal> operands) {
  const Literal a = operands.front();
  const Literal b = operands[operands.size() > 1 ? 1 : 0];
  if (op == cast) return converted(a, result);
  if (op == bitcast) return {result, a.bits};
  if (op == select) return a.bits != 0 ? b : operands.back();
  if (is_comparison(op)) return Literal::integer(result, compare(op, a, b) ? 1 : 0);
  if (is_float(result)) return Literal::floating(result, on_floats(op, a, b, operands.back()));
  return Literal::integer(result, static_cast<std::int64_t>(on_integers(op, a, b)));
}

bool is_exactly_rounded(ScalarOp op, DType operand) {
  return !is_float(operand) || op <= sqrt || op >= floor;
}

}  // namespace kiln::detail::ir
