#include "api/composites.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/builder/composites.hpp"
#include "kiln/math.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::ops {
namespace {

/// Each multiplication rounds, so a float's power is expanded only this far.
constexpr int max_float_expansion = 8;
constexpr int max_expansion = 64;

/// `value` in the shape of `x`. It stays element-wise, so it is allowed inside a lambda.
Handle everywhere(const Handle& x, const Number& value, DType type) {
  const Handle fixed = constant(value, type);
  return select(cast(x, DType::boolean), fixed, fixed);
}

Handle signed_bits(const Handle& x) {
  return bitcast(x, integer_type(true, static_cast<std::size_t>(size_of(dtype(x)))));
}

/// Whether a truncating division that left `rest` rounded up.
Handle rounded_up(const Handle& rest, const Handle& divisor) {
  return differ(rest, 0) & differ(rest < 0, divisor < 0);
}

Handle by_squaring(Handle base, int exponent) {
  Handle product;
  while (true) {
    if (exponent % 2 == 1) product = product ? product * base : base;
    exponent /= 2;
    if (exponent == 0) return product;
    base = base * base;
  }
}

/// The reciprocal comes last, so that its rounding error is not multiplied. The chain rule would
/// then square the result on its way, which leaves the range long before the gradient does.
Handle negative_power(const Handle& x, int exponent) {
  return composite({ir::CompositeKind::negative_power}, x, 1 / by_squaring(x, -exponent),
                   constant(exponent, dtype(x)));
}

}  // namespace

Handle isnan(const Handle& x) { return differ(x, x); }

Handle isinf(const Handle& x) {
  if (is_complex(dtype(x))) return isinf(map(Op::real, x)) | isinf(map(Op::imag, x));
  return is_float(dtype(x)) ? equal(map(Op::abs, x), infinity) : differ(x, x);
}

Handle isfinite(const Handle& x) {
  if (is_complex(dtype(x))) return isfinite(map(Op::real, x)) & isfinite(map(Op::imag, x));
  return is_float(dtype(x)) ? map(Op::abs, x) < infinity : equal(x, x);
}

Handle signbit(const Handle& x) { return (is_float(dtype(x)) ? signed_bits(x) : x) < 0; }

Handle sign(const Handle& x) {
  const DType type = dtype(x);
  if (is_integer(type)) return cast(x > 0, type) - cast(x < 0, type);
  if (is_float(type)) return select(equal(x, 0), 0, select(isnan(x), x, map(Op::copysign, 1, x)));
  const Handle size = map(Op::abs, x);
  const Handle zero = equal(size, 0);
  const Handle divisor = select(zero, 1, size);  // or the gradient would be 0 / 0
  return on_parts(x, [&](const Handle& part) { return select(zero, 0, part / divisor); });
}

Handle floor_divide(const Handle& a, const Handle& b) {
  const DType type = dtype(a);
  if (is_unsigned(type)) return a / b;
  if (is_signed(type)) return a / b - cast(rounded_up(a % b, b), type);
  // floor(a / b) is wrong where the quotient rounds up to an integer, as 1 / 0.1 does.
  const Handle x = widened(a);
  const Handle y = widened(b);
  const Handle rest = x % y;
  const Handle near = (x - rest) / y - cast(rounded_up(rest, y), dtype(x));
  const Handle below = map(Op::floor, near);
  const Handle whole = select(near - below > 0.5, below + 1, below);
  const Handle quotient = x / y;
  const Handle signed_whole = select(equal(near, 0), map(Op::copysign, 0, quotient), whole);
  return cast(select(equal(y, 0), quotient, signed_whole), type);
}

Handle remainder(const Handle& a, const Handle& b) {
  Handle rest = a % b;
  if (is_unsigned(dtype(a))) return rest;
  rest = select(rounded_up(rest, b), rest + b, rest);
  return is_float(dtype(a)) ? map(Op::copysign, rest, b) : rest;
}

Handle logaddexp(const Handle& a, const Handle& b) {
  const Handle x = widened(a);
  const Handle y = widened(b);
  // With `max` and `abs`, the second derivative would be lost where the two are equal.
  const Handle ascending = x < y;
  const Handle high = select(ascending, y, x);
  const Handle gap = select(equal(x, y) & isinf(x), 0, select(ascending, x, y) - high);
  return cast(high + map(Op::log1p, map(Op::exp, gap)), dtype(a));
}

Handle atan2pi(const Handle& y, const Handle& x) {
  return cast(map(Op::atan2, widened(y), widened(x)) / std::numbers::pi, dtype(y));
}

Handle nextafter(const Handle& from, const Handle& to) {
  if (!is_half(dtype(from))) return map(Op::nextafter, from, to);
  // Floats of one sign are ordered as their bits are.
  const Handle bits = signed_bits(from);
  const Handle stepped = select(equal(from < to, from > 0), bits + 1, bits - 1);
  const Handle tiniest = (signed_bits(to) & std::numeric_limits<std::int16_t>::min()) | 1;
  const Handle next = bitcast(select(equal(from, 0), tiniest, stepped), dtype(from));
  return select(isnan(from), from, select(equal(from, to) | isnan(to), to, next));
}

Handle ldexp(const Handle& x, Handle exponent) {
  const DType type = dtype(exponent);
  if (is_integer(type) && greatest(type) > greatest(DType::i32)) {  // the cast would wrap
    exponent = map(Op::min, exponent, std::numeric_limits<std::int32_t>::max());
    if (is_signed(type))
      exponent = map(Op::max, exponent, std::numeric_limits<std::int32_t>::min());
  }
  return map(Op::ldexp, x, cast(std::move(exponent), DType::i32));
}

Handle power(const Handle& x, const Number& exponent) {
  const runtime::DefaultFloats floats;
  const DType type = dtype(x);
  const double n = exponent.real;
  if (exponent.imag == 0) {
    if (n == 0) return everywhere(x, 1, type);
    if (std::abs(n) == 0.5) return map(n > 0 ? Op::sqrt : Op::rsqrt, x);
    if (n == std::trunc(n) &&
        std::abs(n) <= (is_float(type) ? max_float_expansion : max_expansion)) {
      const Handle base = widened(x);
      const auto whole = static_cast<int>(n);
      return cast(whole > 0 ? by_squaring(base, whole) : negative_power(base, whole), type);
    }
  }
  return map(Op::pow, x, scalar(exponent, type));
}

Handle lerp(const Handle& a, const Handle& b, const Handle& t) {
  const Handle span = b - a;
  const Handle from_nearer_end = select(t < 0.5, a + span * t, b - span * (1 - t));
  const Handle weighted = select(equal(t, 0), a, select(equal(t, 1), b, a * (1 - t) + b * t));
  return select(isfinite(span), from_nearer_end, weighted);
}

Handle imag(const Handle& x) {
  return is_complex(dtype(x)) ? map(Op::imag, x) : everywhere(x, 0, dtype(x));
}

Handle conj(const Handle& x) {
  return is_complex(dtype(x)) ? map(Op::complex, map(Op::real, x), -map(Op::imag, x)) : x;
}

Handle angle(const Handle& x) {
  if (!is_complex(dtype(x))) return map(Op::atan2, 0, x);
  return map(Op::atan2, map(Op::imag, x), map(Op::real, x));
}

std::pair<Handle, Handle> frexp(Handle x) {
  const DType type = inexact_type(dtype(x));
  x = widened_inexact(std::move(x));
  const bool single = dtype(x) == DType::f32;
  const int fraction_bits = single ? 23 : 52;
  const std::int64_t field = single ? 0xff : 0x7ff;
  const std::int64_t of_half = (field / 2) - 1;  // the exponent field of 0.5
  constexpr int lift = 64;                       // makes every subnormal normal

  const Handle subnormal = equal((signed_bits(x) >> fraction_bits) & field, 0);
  const Handle bits = signed_bits(select(subnormal, x * std::ldexp(1.0, lift), x));
  const Handle lifted = cast(((bits >> fraction_bits) & field) - of_half, DType::i32);
  const Handle exponent =
      select(isfinite(x) & differ(x, 0), select(subnormal, lifted - lift, lifted), 0);
  // Unlike a change to the bits, this has a gradient.
  return {cast(map(Op::ldexp, x, -exponent), type), exponent};
}

std::pair<Handle, Handle> modf(Handle x) {
  x = cast(x, inexact_type(dtype(x)));
  const Handle whole = map(Op::trunc, x);
  return {map(Op::copysign, select(isinf(x), 0, x - whole), x), whole};
}

}  // namespace kiln::detail::ops
