#pragma once

#include <cstdint>
#include <utility>

#include "kiln/axes.hpp"
#include "kiln/detail/result_types.hpp"
#include "kiln/selection.hpp"

namespace kiln {

/// The options of a reduction. `kiln::keepdims` converts to them.
struct ReduceOptions {
  /// Whether the reduced axes stay, with an extent of 1.
  bool keepdims = false;
};

/// The options of `var` and `stddev`. `kiln::keepdims` converts to them.
struct VarianceOptions {
  /// Whether the reduced axes stay, with an extent of 1.
  bool keepdims = false;
  /// The divisor is the number of elements less this.
  detail::Integer ddof = 0;
};

/// The type of `keepdims`.
struct Keepdims {
  /// The options with `keepdims` set.
  constexpr operator ReduceOptions() const { return {.keepdims = true}; }
  /// Likewise.
  constexpr operator VarianceOptions() const { return {.keepdims = true}; }
};
/// As a reduction's last argument, keeps the reduced axes with an extent of 1.
inline constexpr Keepdims keepdims;

/// The options of `isclose` and `allclose`.
struct CloseOptions {
  /// The tolerance as a fraction of the second operand's magnitude.
  double rtol = 1e-5;
  /// The tolerance that is added to that.
  double atol = 1e-8;
  /// Whether two NaNs are close.
  bool equal_nan = false;
};

namespace detail::ops {

[[nodiscard]] KILN_API Handle sum(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle prod(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle min(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle max(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle mean(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle any(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle all(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle logsumexp(Handle x, const AxesOrAll& axes,
                                        ReduceOptions options = {});
[[nodiscard]] KILN_API Handle argmin(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle argmax(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle nanmin(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle nanmax(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle nansum(Handle x, const AxesOrAll& axes, ReduceOptions options = {});
[[nodiscard]] KILN_API Handle count_nonzero(Handle x, const AxesOrAll& axes,
                                            ReduceOptions options = {});
[[nodiscard]] KILN_API Handle var(Handle x, const AxesOrAll& axes, VarianceOptions options = {});
[[nodiscard]] KILN_API Handle stddev(Handle x, const AxesOrAll& axes, VarianceOptions options = {});
[[nodiscard]] KILN_API Handle isclose(const char* operation, Term a, Term b,
                                      const CloseOptions& options);
/// As `Selected::reduce_masked`, for the result of `Access::maybe_masked`, which it moves from
/// unless it gives null.
[[nodiscard]] KILN_API Handle reduce_masked(Handle&& x, std::string_view name,
                                            const AxesOrAll& axes, bool keepdims,
                                            std::int64_t ddof);

}  // namespace detail::ops

namespace detail {

/// The reduction of `x(mask)`, or of an unnamed expression of such, without a copy of the selected
/// elements. Null for anything else.
template <class X, class Options>
[[nodiscard]] Handle reduce_masked(std::remove_reference_t<X>& x, const char* name,
                                   const AxesOrAll& axes, const Options& options) {
  [[maybe_unused]] std::int64_t ddof = 0;
  if constexpr (std::same_as<Options, VarianceOptions>) ddof = options.ddof;
  if constexpr (is_selection<std::remove_cvref_t<X>>) {
    return Access::selected(x).reduce_masked(name, axes, options.keepdims, ddof);
  } else if constexpr (operation_count<X> > 0) {
    return ops::reduce_masked(Access::maybe_masked(x), name, axes, options.keepdims, ddof);
  } else {
    return {};
  }
}

}  // namespace detail

/// Defines `name(x)`, `name(x, axes)`, `name(x, axes, options)` and `name(x, keepdims)`, and
/// explains `name(x, axes, true)`.
#define KILN_REDUCTION(name, Options, Result)                                      \
  template <TensorLike X>                                                          \
  [[nodiscard]] auto name(X&& x, const detail::AxesOrAll& axes = all_axes,         \
                          const Options& options = {}) {                           \
    if (detail::Handle masked = detail::reduce_masked<X>(x, #name, axes, options)) \
      return detail::wrap<Result>(std::move(masked));                              \
    return detail::wrap<Result>(                                                   \
        detail::ops::name(detail::handle_of(std::forward<X>(x)), axes, options));  \
  }                                                                                \
  template <TensorLike X, std::same_as<Keepdims> K>                                \
  [[nodiscard]] auto name(X&& x, K tag) {                                          \
    return kiln::name(std::forward<X>(x), all_axes, tag);                          \
  }                                                                                \
  template <int = 0>                                                               \
  void name(detail::Anything, const detail::AxesOrAll&, detail::BareKeepdims);

/// The sum, in 64 bits for bools and integers. Floats are added in blocks, 16-bit ones as `float`.
KILN_REDUCTION(sum, ReduceOptions, detail::sum_t<X>)
/// The product, in the types of `sum`.
KILN_REDUCTION(prod, ReduceOptions, detail::sum_t<X>)
/// The least element, or NaN if there is one. Throws `ShapeError` over an empty axis.
KILN_REDUCTION(min, ReduceOptions, detail::ordered_t<X>)
/// The greatest element, or NaN if there is one. Throws `ShapeError` over an empty axis.
KILN_REDUCTION(max, ReduceOptions, detail::ordered_t<X>)
/// The mean: `double` for bools and integers, NaN over an empty axis.
KILN_REDUCTION(mean, ReduceOptions, detail::inexact_t<X>)
/// Whether some element is nonzero.
KILN_REDUCTION(any, ReduceOptions, bool)
/// Whether every element is nonzero.
KILN_REDUCTION(all, ReduceOptions, bool)
/// `log(sum(exp(x)))` without overflow on the way.
KILN_REDUCTION(logsumexp, ReduceOptions, detail::floating_t<X>)
/// The position of the first least element or first NaN, row-major over the reduced axes.
KILN_REDUCTION(argmin, ReduceOptions, detail::position_t<X>)
/// The position of the first greatest element or first NaN, row-major over the reduced axes.
KILN_REDUCTION(argmax, ReduceOptions, detail::position_t<X>)
/// The least element that is not NaN, or NaN if all are.
KILN_REDUCTION(nanmin, ReduceOptions, detail::ordered_t<X>)
/// The greatest element that is not NaN, or NaN if all are.
KILN_REDUCTION(nanmax, ReduceOptions, detail::ordered_t<X>)
/// The sum with NaN taken as zero.
KILN_REDUCTION(nansum, ReduceOptions, detail::sum_t<X>)
/// The number of nonzero elements.
KILN_REDUCTION(count_nonzero, ReduceOptions, std::int64_t)
/// The variance, found in one pass that does not cancel. That of complex numbers is real.
KILN_REDUCTION(var, VarianceOptions, detail::magnitude_t<X>)
/// The square root of `var`.
KILN_REDUCTION(stddev, VarianceOptions, detail::magnitude_t<X>)

// These explain a call that means `minimum` or `maximum`.
template <int = 0>
void min(detail::AnyOperand, detail::SecondOperand);
template <int = 0>
void max(detail::AnyOperand, detail::SecondOperand);

/// Whether `a == b`, or `b` is finite and `abs(a - b) <= atol + rtol * abs(b)`.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Tensor<bool> isclose(A&& a, B&& b, const CloseOptions& options = {}) {
  return detail::wrap<bool>(detail::ops::isclose("isclose", detail::term_of(std::forward<A>(a)),
                                                 detail::term_of(std::forward<B>(b)), options));
}

/// Whether `isclose` holds everywhere. Evaluates at the call.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] bool allclose(A&& a, B&& b, const CloseOptions& options = {}) {
  detail::Handle close = detail::ops::isclose("allclose", detail::term_of(std::forward<A>(a)),
                                              detail::term_of(std::forward<B>(b)), options);
  return detail::wrap<bool>(detail::ops::all(std::move(close), all_axes)).item();
}

}  // namespace kiln
