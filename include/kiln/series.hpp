#pragma once

#include <cstdint>
#include <optional>

#include "kiln/products.hpp"

// Functions of samples that lie along an axis.

namespace kiln {

/// Which shifts of two series against each other `convolve` and `correlate` give.
enum class Overlap : std::uint8_t {
  full,   ///< all at which they meet
  same,   ///< the middle ones, as many as the longer has elements
  valid,  ///< those at which the shorter lies wholly within the longer
};

/// The options of `convolve`.
struct ConvolveOptions {
  /// Which results to give.
  Overlap mode = Overlap::full;
};

/// The options of `correlate`.
struct CorrelateOptions {
  /// Which results to give.
  Overlap mode = Overlap::valid;
};

/// The options of `nan_to_num`.
struct NanToNumOptions {
  /// What NaN becomes.
  double nan = 0;
  /// What infinity becomes. If left out, the greatest finite value.
  std::optional<double> posinf = {};
  /// What minus infinity becomes. If left out, the least finite value.
  std::optional<double> neginf = {};
};

namespace detail {

/// The element type of an operation on tensors and C++ scalars.
template <class... Xs>
inline constexpr DType common_type = promote({operand_type<Xs>...});

namespace ops {

[[nodiscard]] KILN_API Handle diff(Handle x, std::int64_t n, std::int64_t axis);
[[nodiscard]] KILN_API Handle interp(DType type, const Term& x, const Handle& xp, const Handle& fp);
[[nodiscard]] KILN_API Handle trapezoid(DType type, const Handle& y, const Term& spacing,
                                        std::int64_t axis);
[[nodiscard]] KILN_API Handle polyval(DType type, const Handle& p, const Term& x);
[[nodiscard]] KILN_API Handle convolve(const Handle& a, const Handle& v, Overlap mode);
[[nodiscard]] KILN_API Handle correlate(const Handle& a, const Handle& v, Overlap mode);
[[nodiscard]] KILN_API Handle nan_to_num(const Handle& x, const NanToNumOptions& options);

}  // namespace ops
}  // namespace detail

/// Each element less the one before it along an axis, `n` times over. Of bools, whether they
/// differ.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> diff(const X& x, detail::Integer n = 1,
                                      detail::Integer axis = -1) {
  return detail::wrap<value_t<X>>(detail::ops::diff(detail::handle_of(x), n, axis));
}

/// At each `x`, the line through the points (`xp`, `fp`), of which `xp` ascends. Beyond them it is
/// level.
template <detail::Operand X, TensorLike P, TensorLike F>
[[nodiscard]] auto interp(const X& x, const P& xp, const F& fp) {
  (void)detail::accepted<detail::Takes::ordered, detail::common_type<X, P>>();
  constexpr auto type = detail::inexact_type(detail::common_type<X, P, F>);
  return detail::wrap<detail::element_t<type>>(
      detail::ops::interp(type, detail::term_of(x), detail::handle_of(xp), detail::handle_of(fp)));
}

/// The integral along an axis by the trapezoid rule. `dx` is the step between samples or, if it is
/// a tensor with axes, their positions: one axis of them, or as many as `y` has.
template <TensorLike Y, detail::Operand D = int>
[[nodiscard]] auto trapezoid(const Y& y, const D& dx = 1, detail::Integer axis = -1) {
  constexpr auto type = detail::inexact_type(detail::common_type<Y, D>);
  return detail::wrap<detail::element_t<type>>(
      detail::ops::trapezoid(type, detail::handle_of(y), detail::term_of(dx), axis));
}

/// At each `x`, the polynomial whose coefficients lie along axis 0 of `p`, the highest first.
template <TensorLike P, detail::Operand X>
[[nodiscard]] auto polyval(const P& p, const X& x) {
  constexpr auto type = detail::accepted<detail::Takes::number, detail::common_type<P, X>>();
  return detail::wrap<detail::element_t<type>>(
      detail::ops::polyval(type, detail::handle_of(p), detail::term_of(x)));
}

/// The convolution along the last axis; the others broadcast. Two long series of floats go through
/// the Fourier transform.
template <TensorLike A, TensorLike V>
[[nodiscard]] auto convolve(const A& a, const V& v, ConvolveOptions options = {}) {
  return detail::wrap<detail::product_t<A, V>>(
      detail::ops::convolve(detail::handle_of(a), detail::handle_of(v), options.mode));
}

/// The sum of `a[n + k] * conj(v[n])` for each shift `k`, computed as `convolve` is.
template <TensorLike A, TensorLike V>
[[nodiscard]] auto correlate(const A& a, const V& v, CorrelateOptions options = {}) {
  return detail::wrap<detail::product_t<A, V>>(
      detail::ops::correlate(detail::handle_of(a), detail::handle_of(v), options.mode));
}

/// `x` with numbers in the place of NaN and the infinities.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> nan_to_num(const X& x, const NanToNumOptions& options = {}) {
  return detail::wrap<value_t<X>>(detail::ops::nan_to_num(detail::handle_of(x), options));
}

}  // namespace kiln
