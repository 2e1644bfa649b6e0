#pragma once

#include <cstdint>
#include <vector>

#include "kiln/detail/wrap.hpp"

// The distinct elements of a tensor, in the order of `sort`; complex numbers by their real parts,
// and then by their imaginary ones. All but `isin` evaluate at the call, to count their results.

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API Handle unique(const Handle& x);
[[nodiscard]] KILN_API std::vector<Handle> unique_counts(const Handle& x);
[[nodiscard]] KILN_API std::vector<Handle> unique_inverse(const Handle& x);
[[nodiscard]] KILN_API std::vector<Handle> unique_all(const Handle& x);
[[nodiscard]] KILN_API Handle isin(const Handle& x, const Handle& members);
[[nodiscard]] KILN_API Handle argwhere(const Handle& x);

}  // namespace detail::ops

/// The distinct elements. All NaNs count as one here, and as distinct in the next three.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> unique(const X& x) {
  return detail::wrap<value_t<X>>(detail::ops::unique(detail::handle_of(x)));
}

/// (values, how often each occurs).
template <TensorLike X>
[[nodiscard]] auto unique_counts(const X& x) {
  return detail::wrap_all<value_t<X>, std::int64_t>(
      detail::ops::unique_counts(detail::handle_of(x)));
}

/// (values, inverse), where `take(values, inverse)` is `x`.
template <TensorLike X>
[[nodiscard]] auto unique_inverse(const X& x) {
  return detail::wrap_all<value_t<X>, std::int64_t>(
      detail::ops::unique_inverse(detail::handle_of(x)));
}

/// (values, the row-major position of the first of each, inverse, counts).
template <TensorLike X>
[[nodiscard]] auto unique_all(const X& x) {
  return detail::wrap_all<value_t<X>, std::int64_t, std::int64_t, std::int64_t>(
      detail::ops::unique_all(detail::handle_of(x)));
}

/// Whether each element of `x` equals some element of `members`.
template <TensorLike X, TensorLike M>
[[nodiscard]] Tensor<bool> isin(const X& x, const M& members) {
  return detail::wrap<bool>(detail::ops::isin(detail::handle_of(x), detail::handle_of(members)));
}

/// A matrix with a row for each nonzero element, which holds its coordinates.
template <TensorLike X>
[[nodiscard]] Tensor<std::int64_t> argwhere(const X& x) {
  return detail::wrap<std::int64_t>(detail::ops::argwhere(detail::handle_of(x)));
}

}  // namespace kiln
