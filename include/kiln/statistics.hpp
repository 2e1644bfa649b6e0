#pragma once

#include <cstdint>
#include <tuple>
#include <utility>

#include "kiln/products.hpp"
#include "kiln/reduce.hpp"

// Statistics of bools and integers are `double`, and those of floats keep their type.

namespace kiln {

/// The options of `cov` and `corrcoef`.
struct CovarianceOptions {
  /// Whether each row is a variable and each column an observation, or the other way round.
  bool rowvar = true;
  /// The divisor is the number of observations less this.
  detail::Integer ddof = 1;
};

/// The options of `digitize`.
struct DigitizeOptions {
  /// Whether a bin holds its greater edge, or its lesser one.
  bool right = false;
};

namespace detail {

/// The edges of a histogram: `count` equal bins from `low` to `high`, which are the data's extremes
/// unless `bounded` is set; or else the tensor `edges`.
struct Bins {
  std::int64_t count = 0;
  bool bounded = false;
  double low = 0, high = 0;
  Handle edges = {};
};

namespace ops {

[[nodiscard]] KILN_API Handle median(const Handle& x, const AxesOrAll& axes, ReduceOptions options);
[[nodiscard]] KILN_API Handle quantile(const Handle& x, const Term& q, const AxesOrAll& axes,
                                       ReduceOptions options);
[[nodiscard]] KILN_API Handle nanmean(const Handle& x, const AxesOrAll& axes,
                                      ReduceOptions options);
[[nodiscard]] KILN_API Handle nanvar(const Handle& x, const AxesOrAll& axes,
                                     VarianceOptions options);
/// `y` and `weights` may be null.
[[nodiscard]] KILN_API Handle cov(const Handle& x, const Handle& y, CovarianceOptions options);
[[nodiscard]] KILN_API Handle corrcoef(const Handle& x, const Handle& y, CovarianceOptions options);
[[nodiscard]] KILN_API std::pair<Handle, Handle> histogram(const Handle& x, const Bins& bins,
                                                           const Handle& weights);
[[nodiscard]] KILN_API Handle digitize(const Term& x, const Handle& edges, DigitizeOptions options);

}  // namespace ops

/// (counts, edges) with these element types.
template <class Count, class Edge>
[[nodiscard]] auto histogram(const Handle& x, const Bins& bins, const Handle& weights = {}) {
  (void)accepted<Takes::ordered, dtype_of<Count>>();
  auto [counts, edges] = ops::histogram(x, bins, weights);
  return std::tuple{wrap<Count>(std::move(counts)), wrap<Edge>(std::move(edges))};
}

}  // namespace detail

/// The middle element, or the mean of the two. It is NaN if there is a NaN, or no element.
KILN_REDUCTION(median, ReduceOptions, detail::floating_t<X>)
/// The mean of the elements that are not NaN.
KILN_REDUCTION(nanmean, ReduceOptions, detail::inexact_t<X>)
/// The variance of the elements that are not NaN.
KILN_REDUCTION(nanvar, VarianceOptions, detail::magnitude_t<X>)

/// The value at the fraction `q` of the way through the sorted elements, interpolated linearly. The
/// axes of a tensor `q` come first in the result. Outside [0, 1], a scalar `q` is a `ValueError`,
/// and an element of a tensor gives NaN.
template <TensorLike X, detail::Operand Q>
[[nodiscard]] auto quantile(const X& x, const Q& q, const detail::AxesOrAll& axes = all_axes,
                            ReduceOptions options = {}) {
  (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<Q>>();
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::quantile(detail::handle_of(x), detail::term_of(q), axes, options));
}
template <int = 0>
void quantile(detail::Anything, detail::Anything, const detail::AxesOrAll&, detail::BareKeepdims);

/// Defines `name(x, options)` and `name(x, y, options)`.
#define KILN_COVARIANCE(name)                                                       \
  template <TensorLike X>                                                           \
  [[nodiscard]] auto name(const X& x, CovarianceOptions options = {}) {             \
    return detail::wrap<detail::inexact_t<X>>(                                      \
        detail::ops::name(detail::handle_of(x), {}, options));                      \
  }                                                                                 \
  template <TensorLike X, TensorLike Y>                                             \
  [[nodiscard]] auto name(const X& x, const Y& y, CovarianceOptions options = {}) { \
    return detail::wrap<detail::inexact_t<detail::product_t<X, Y>>>(                \
        detail::ops::name(detail::handle_of(x), detail::handle_of(y), options));    \
  }

/// The matrix of the covariances of the variables in `x`, and then of those in `y`.
KILN_COVARIANCE(cov)
/// The matrix of their Pearson correlations.
KILN_COVARIANCE(corrcoef)

#undef KILN_COVARIANCE

/// (counts, edges) of `bins` equal bins from the least element to the greatest. Each bin holds its
/// lower edge, and the last its upper one too. If an element is not finite, the edges are NaN.
template <TensorLike X>
[[nodiscard]] auto histogram(const X& x, detail::Integer bins = 10) {
  return detail::histogram<std::int64_t, detail::floating_t<X>>(detail::handle_of(x), {bins});
}
/// The same, adding each element's weight in place of 1.
template <TensorLike X, TensorLike W>
[[nodiscard]] auto histogram(const X& x, detail::Integer bins, const W& weights) {
  return detail::histogram<detail::sum_t<W>, detail::floating_t<X>>(detail::handle_of(x), {bins},
                                                                    detail::handle_of(weights));
}
/// Equal bins from `low` to `high`. Elements outside them, and NaNs, are not counted.
template <TensorLike X>
[[nodiscard]] auto histogram(const X& x, detail::Integer bins, double low, double high) {
  return detail::histogram<std::int64_t, detail::floating_t<X>>(detail::handle_of(x),
                                                                {bins, true, low, high});
}
/// The same with weights.
template <TensorLike X, TensorLike W>
[[nodiscard]] auto histogram(const X& x, detail::Integer bins, double low, double high,
                             const W& weights) {
  return detail::histogram<detail::sum_t<W>, detail::floating_t<X>>(
      detail::handle_of(x), {bins, true, low, high}, detail::handle_of(weights));
}
/// The bins between ascending `edges`.
template <TensorLike X, TensorLike E>
[[nodiscard]] auto histogram(const X& x, const E& edges) {
  return detail::histogram<detail::position_t<X>, detail::ordered_t<E>>(
      detail::handle_of(x), {.edges = detail::handle_of(edges)});
}
/// The same with weights.
template <TensorLike X, TensorLike E, TensorLike W>
[[nodiscard]] auto histogram(const X& x, const E& edges, const W& weights) {
  (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<X>>();
  return detail::histogram<detail::sum_t<W>, detail::ordered_t<E>>(
      detail::handle_of(x), {.edges = detail::handle_of(edges)}, detail::handle_of(weights));
}

/// For each element, the `i` with `edges[i - 1] <= x < edges[i]`, or the reverse if they descend.
template <detail::Operand X, TensorLike E>
[[nodiscard]] Tensor<std::int64_t> digitize(const X& x, const E& edges,
                                            DigitizeOptions options = {}) {
  (void)detail::accepted<detail::Takes::ordered,
                         detail::promote(detail::dtype_in<X>, detail::dtype_in<E>)>();
  return detail::wrap<std::int64_t>(
      detail::ops::digitize(detail::term_of(x), detail::handle_of(edges), options));
}

}  // namespace kiln
