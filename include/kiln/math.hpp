#pragma once

#include <cstdint>
#include <tuple>
#include <utility>

#include "kiln/detail/result_types.hpp"
#include "kiln/operators.hpp"

// Element-wise functions. A float function of bools or integers gives `double`.

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API std::pair<Handle, Handle> frexp(Handle x);
[[nodiscard]] KILN_API std::pair<Handle, Handle> modf(Handle x);

}  // namespace detail::ops

/// `x` converted to `U`. Float to integer truncates and saturates, with NaN as 0; integer to
/// integer wraps; complex to real keeps the real part; anything to bool is `x != 0`.
template <Element U, TensorLike X>
[[nodiscard]] auto astype(X&& x) {
  constexpr detail::DType type = detail::dtype_of<U>;
  return detail::make_expression<detail::Function::astype, type, type>(std::forward<X>(x));
}

/// The bits of each element as a `U`, which has the same size.
template <Element U, TensorLike X>
[[nodiscard]] auto bitcast(X&& x) {
  static_assert(sizeof(U) == sizeof(value_t<X>), "bitcast takes a type of the same size");
  static_assert(!std::is_same_v<U, bool>, "not every byte is a bool: use kl::astype<bool>");
  return detail::make_expression<detail::Function::bitcast, detail::dtype_in<X>,
                                 detail::dtype_of<U>>(std::forward<X>(x));
}

/// `a` where the condition is nonzero, and `b` elsewhere.
template <class C, class A, class B>
  requires detail::Operands<C, A, B>
[[nodiscard]] auto where(C&& condition, A&& a, B&& b) {
  return detail::elementwise<detail::Function::where>(std::forward<C>(condition),
                                                      std::forward<A>(a), std::forward<B>(b));
}

/// `minimum(maximum(x, low), high)`.
template <class X, class L, class H>
  requires detail::Operands<X, L, H>
[[nodiscard]] auto clip(X&& x, L&& low, H&& high) {
  return detail::elementwise<detail::Function::clip>(std::forward<X>(x), std::forward<L>(low),
                                                     std::forward<H>(high));
}

/// `a * b + c`, rounded once.
template <class A, class B, class C>
  requires detail::Operands<A, B, C>
[[nodiscard]] auto fma(A&& a, B&& b, C&& c) {
  return detail::elementwise<detail::Function::fma>(std::forward<A>(a), std::forward<B>(b),
                                                    std::forward<C>(c));
}

/// The magnitude. That of a complex number is real, and that of the least integer is itself.
KILN_UNARY(abs, abs)
/// -1, 0 or 1, and NaN for NaN. Of a complex number, `z / abs(z)`, and 0 for 0.
KILN_UNARY(sign, sign)
/// `x * x`.
KILN_UNARY(square, square)
/// The lesser, or NaN if either is.
KILN_BINARY(minimum, minimum)
/// The greater, or NaN if either is.
KILN_BINARY(maximum, maximum)
/// The remainder of a truncating division: it has the sign of `a`.
KILN_BINARY(fmod, fmod)
/// The quotient rounded down, as Python's `//`. For integers a zero divisor gives 0.
KILN_BINARY(floor_divide, floor_divide)
/// The remainder of `floor_divide`: it has the sign of `b`.
KILN_BINARY(remainder, remainder)
/// The number of set bits in each integer's two's complement.
KILN_UNARY(popcount, popcount)

/// The square root.
KILN_UNARY(sqrt, sqrt)
/// `1 / sqrt(x)`.
KILN_UNARY(rsqrt, rsqrt)
/// The cube root.
KILN_UNARY(cbrt, cbrt)
/// `a` to the power `b`. A scalar exponent that is a small integer or ±0.5 is expanded.
KILN_BINARY(pow, pow)
/// `sqrt(a * a + b * b)` without overflow on the way.
KILN_BINARY(hypot, hypot)
/// e to the power `x`.
KILN_UNARY(exp, exp)
/// 2 to the power `x`.
KILN_UNARY(exp2, exp2)
/// 10 to the power `x`.
KILN_UNARY(exp10, exp10)
/// `exp(x) - 1`, accurate near 0.
KILN_UNARY(expm1, expm1)
/// The natural logarithm.
KILN_UNARY(log, log)
/// The logarithm to base 2.
KILN_UNARY(log2, log2)
/// The logarithm to base 10.
KILN_UNARY(log10, log10)
/// `log(1 + x)`, accurate near 0.
KILN_UNARY(log1p, log1p)
/// `log(exp(a) + exp(b))` without overflow on the way.
KILN_BINARY(logaddexp, logaddexp)

/// The sine of an angle in radians.
KILN_UNARY(sin, sin)
/// The cosine of an angle in radians.
KILN_UNARY(cos, cos)
/// The tangent of an angle in radians.
KILN_UNARY(tan, tan)
/// The inverse sine.
KILN_UNARY(asin, asin)
/// The inverse cosine.
KILN_UNARY(acos, acos)
/// The inverse tangent.
KILN_UNARY(atan, atan)
/// The hyperbolic sine.
KILN_UNARY(sinh, sinh)
/// The hyperbolic cosine.
KILN_UNARY(cosh, cosh)
/// The hyperbolic tangent.
KILN_UNARY(tanh, tanh)
/// The inverse hyperbolic sine.
KILN_UNARY(asinh, asinh)
/// The inverse hyperbolic cosine.
KILN_UNARY(acosh, acosh)
/// The inverse hyperbolic tangent.
KILN_UNARY(atanh, atanh)
/// `sin(pi * x)`, with no rounding of the product.
KILN_UNARY(sinpi, sinpi)
/// `cos(pi * x)`, with no rounding of the product.
KILN_UNARY(cospi, cospi)
/// `tan(pi * x)`, with no rounding of the product.
KILN_UNARY(tanpi, tanpi)
/// The angle of the point (b, a), from -pi to pi.
KILN_BINARY(atan2, atan2)
/// `atan2(a, b) / pi`.
KILN_BINARY(atan2pi, atan2pi)
/// The error function.
KILN_UNARY(erf, erf)
/// `1 - erf(x)`, accurate for large `x`.
KILN_UNARY(erfc, erfc)
/// The gamma function.
KILN_UNARY(tgamma, tgamma)
/// The logarithm of the gamma function's magnitude.
KILN_UNARY(lgamma, lgamma)

/// Rounded down. Integers keep their type, here and in the next three.
KILN_UNARY(floor, floor)
/// Rounded up.
KILN_UNARY(ceil, ceil)
/// Rounded towards zero.
KILN_UNARY(trunc, trunc)
/// Rounded to the nearest integer, ties to even.
KILN_UNARY(round, round)
/// The magnitude of `a` with the sign of `b`.
KILN_BINARY(copysign, copysign)
/// The float next to `a` in the direction of `b`.
KILN_BINARY(nextafter, nextafter)
/// Whether it is NaN, or has a part that is.
KILN_UNARY(isnan, isnan)
/// Whether it is infinite, or has a part that is.
KILN_UNARY(isinf, isinf)
/// Whether it is neither infinite nor NaN.
KILN_UNARY(isfinite, isfinite)
/// Whether the sign bit is set, as it is for -0.0.
KILN_UNARY(signbit, signbit)

/// The complex number `a + bi`.
KILN_BINARY(complex, complex)
/// The real part.
KILN_UNARY(real, real)
/// The imaginary part: zero for a real type.
KILN_UNARY(imag, imag)
/// The complex conjugate.
KILN_UNARY(conj, conj)
/// The angle in the complex plane, from -pi to pi.
KILN_UNARY(angle, angle)

#undef KILN_UNARY
#undef KILN_BINARY

/// `x` times 2 to the power `exponent`, which is truncated if it is a float.
template <class X, class E>
  requires detail::Operands<X, E>
[[nodiscard]] auto ldexp(X&& x, E&& exponent) {
  (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<E>>();
  return detail::elementwise<detail::Function::ldexp>(std::forward<X>(x),
                                                      std::forward<E>(exponent));
}

/// (mantissa, exponent) with `x = mantissa * 2^exponent` and a mantissa of magnitude in [0.5, 1).
/// Zeros, infinities and NaN are their own mantissa, with the exponent 0.
template <TensorLike X>
[[nodiscard]] auto frexp(X&& x) {
  auto [mantissa, exponent] = detail::ops::frexp(detail::handle_of(std::forward<X>(x)));
  return std::tuple{detail::wrap<detail::floating_t<X>>(std::move(mantissa)),
                    detail::wrap<std::int32_t>(std::move(exponent))};
}

/// (fraction, whole part), both with the sign of `x`.
template <TensorLike X>
[[nodiscard]] auto modf(X&& x) {
  auto [fraction, whole] = detail::ops::modf(detail::handle_of(std::forward<X>(x)));
  return std::tuple{detail::wrap<detail::floating_t<X>>(std::move(fraction)),
                    detail::wrap<detail::floating_t<X>>(std::move(whole))};
}

}  // namespace kiln
