#include <cmath>
#include <limits>
#include <numbers>

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/coefficients.hpp"
#include "codegen/llvm/maths/functions.hpp"
#include "codegen/llvm/maths/steps.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

using namespace coefficients;
using std::numbers::ln2;
using std::numbers::log2e;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The power of two whose biased exponent is in the low bits of `exponent`.
Val power_of_two(Val like, Val exponent) {
  return reinterpret(exponent << fraction_bits(like), like.element());
}

/// Keeps x * factor where `scale` can take it, which is well past overflow and underflow. With
/// AVX-512 it takes any exponent, infinities and NaN too.
Val clamp_exponent(Val x, double factor) {
  if (x.builder->machine().has_avx512()) return x;
  const double limit = std::floor(1.9 * exponent_bias(x) / factor);
  return at_most(at_least(x, -limit), limit);
}

/// What is left of an argument that was not clamped may be huge or NaN. The exponent then decides
/// the result, as long as the polynomial is positive and finite. One instruction sees to that.
Val clamp_remainder(Val r) {
  constexpr int smaller_in_size_or_not_nan = 0b0010;
  if (!r.builder->machine().has_avx512()) return r;
  return avx512("mask.range", {r, r.number(0.5)}, {.immediate = smaller_in_size_or_not_nan});
}

Nearest nearest_exponent(Val x, double factor) { return nearest(x, factor, 2 * exponent_bias(x)); }

/// y 2^n for an n from `nearest_exponent`. Two factors reach subnormals, and still round only once.
Val scale(Val y, const Nearest& n) {
  if (y.builder->machine().has_avx512()) return avx512("mask.scalef", {y, n.value});
  const Val half = n.bits >> 1;
  return y * power_of_two(y, half) * power_of_two(y, n.bits - half);
}

/// x - n ln 2, with ln 2 in two parts. The first step is exact.
Val reduce_by_ln2(Val x, Val n) {
  return fma(n, by_precision(x, 1.9046542121259336e-9, -2.3190468138462996e-17), fma(n, -ln2, x));
}

/// x = mantissa 2^exponent, with the mantissa in [3/4, 3/2). The exponent of 0 is -infinity, that
/// of infinity is infinity, and for a negative number or a NaN one of the two is NaN.
struct Parts {
  Val mantissa, exponent;
};

Parts split_with_avx512(Val x) {
  constexpr int around_one_and_nan_if_negative = 0b1111;
  const Val mantissa = avx512("mask.getmant", {x}, {.immediate = around_one_and_nan_if_negative});
  return {mantissa, avx512("mask.getexp", {x}) - avx512("mask.getexp", {mantissa})};
}

Parts split_with_integers(Val x) {
  const int digits = fraction_bits(x);
  const double two_to_digits = std::ldexp(1.0, digits);
  const Val subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  const Val bits = bits_of(select(subnormal, x * two_to_digits, x));
  // Adding a half carries into the exponent from 3/2 on.
  const Val biased = (bits + (two_to_digits / 2)) >> digits;
  const Val mantissa = reinterpret(bits - ((biased - exponent_bias(x)) << digits), x.element());
  // AVX2 cannot convert 64-bit integers, so this one is made the low bits of a float.
  const Val shifted = reinterpret(biased | bits_of(x.number(two_to_digits)), x.element());
  const double bias = two_to_digits + exponent_bias(x);
  const Val exponent = shifted - select(subnormal, x.number(bias + digits), bias);

  const Val not_positive = select(equal(x, 0), x.number(-infinity), std::nan(""));
  return {mantissa, select(x <= 0, not_positive, select(x < infinity, exponent, x))};
}

/// log(1 + f) for f in [-1/4, 1/2).
Val log_near_one(Val f) {
  if (f.element() == DType::f32) return fma(f * f, polynomial(f, log_f32), f);
  // This is 2 atanh(s), whose series is short enough to repay the division; and 2 s = f - s f.
  const Val s = f / (f + 2);
  const Val square = s * s;
  return fma(s, fma(square, polynomial(square, log_f64), -f), f);
}

}  // namespace

Val exp(Val x) {
  x = clamp_exponent(x, log2e);
  const Nearest n = nearest_exponent(x, log2e);
  const Val r = clamp_remainder(reduce_by_ln2(x, n.value));
  return scale(fma(fma(polynomial(r, exp_f32, exp_f64), r, 1), r, 1), n);
}

Val exp2(Val x) {
  x = clamp_exponent(x, 1);
  const Nearest n = nearest_exponent(x, 1);
  const Val r = clamp_remainder(x - n.value);
  return scale(fma(polynomial(r, exp2_f32, exp2_f64), r, 1), n);
}

/// e / (e + 2) for e = exp(2 |x|) - 1, which is computed without cancellation.
Val tanh(Val x) {
  const Val size = at_most(abs(x), 20);  // from here on it rounds to 1
  const Val twice = size + size;
  const Nearest n = nearest(twice, log2e, exponent_bias(x));
  const Val r = reduce_by_ln2(twice, n.value);
  const Val power = power_of_two(x, n.bits);
  const Val e = fma(fma(r * r, polynomial(r, exp_f32, exp_f64), r), power, power - 1);
  return copysign(e / (e + 2), x);
}

Val log(Val x) {
  const Parts parts =
      x.builder->machine().has_avx512() ? split_with_avx512(x) : split_with_integers(x);
  return fma(parts.exponent, ln2, log_near_one(parts.mantissa - 1));
}

}  // namespace kiln::detail::codegen::cpu
