#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/axes.hpp"
#include "kiln/eval.hpp"
#include "kiln/products.hpp"

// Parts of matrices, and the products beside `matmul`, whose types they share.

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API Handle tril(const Handle& x, std::int64_t k);
[[nodiscard]] KILN_API Handle triu(const Handle& x, std::int64_t k);
[[nodiscard]] KILN_API Handle diag(const Handle& x, std::int64_t k);
[[nodiscard]] KILN_API Handle diagonal(const Handle& x, std::int64_t offset, std::int64_t axis1,
                                       std::int64_t axis2);
[[nodiscard]] KILN_API Handle trace(const Handle& x, std::int64_t offset, std::int64_t axis1,
                                    std::int64_t axis2);
[[nodiscard]] KILN_API Handle matrix_transpose(const Handle& x);
[[nodiscard]] KILN_API Handle kron(Handle a, Handle b);
[[nodiscard]] KILN_API Handle cross(const Handle& a, const Handle& b, std::int64_t axis);
[[nodiscard]] KILN_API Handle vecdot(const Handle& a, const Handle& b, std::int64_t axis);
[[nodiscard]] KILN_API Handle tensordot(const Handle& a, const Handle& b, const Axes& axes_a,
                                        const Axes& axes_b);
[[nodiscard]] KILN_API Handle tensordot(const Handle& a, const Handle& b, std::int64_t axes);
[[nodiscard]] KILN_API Handle einsum(std::string_view subscripts, DType type,
                                     const std::vector<Handle>& operands);

}  // namespace detail::ops

/// Each matrix in the last two axes, with zeros above its diagonal number `k`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> tril(const X& x, detail::Integer k = 0) {
  return detail::wrap<value_t<X>>(detail::ops::tril(detail::handle_of(x), k));
}

/// Each matrix in the last two axes, with zeros below its diagonal number `k`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> triu(const X& x, detail::Integer k = 0) {
  return detail::wrap<value_t<X>>(detail::ops::triu(detail::handle_of(x), k));
}

/// The diagonal number `k` of a matrix, or the square matrix that has a vector there.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> diag(const X& x, detail::Integer k = 0) {
  return detail::wrap<value_t<X>>(detail::ops::diag(detail::handle_of(x), k));
}

/// The elements at `i` along `axis1` and `i + offset` along `axis2`, as a new last axis.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> diagonal(const X& x, detail::Integer offset = 0,
                                          detail::Integer axis1 = 0, detail::Integer axis2 = 1) {
  return detail::wrap<value_t<X>>(
      detail::ops::diagonal(detail::handle_of(x), offset, axis1, axis2));
}

/// The sum of `diagonal`, in the types of `sum`.
template <TensorLike X>
[[nodiscard]] auto trace(const X& x, detail::Integer offset = 0, detail::Integer axis1 = 0,
                         detail::Integer axis2 = 1) {
  return detail::wrap<detail::sum_t<X>>(
      detail::ops::trace(detail::handle_of(x), offset, axis1, axis2));
}

/// The last two axes exchanged.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> matrix_transpose(const X& x) {
  return detail::wrap<value_t<X>>(detail::ops::matrix_transpose(detail::handle_of(x)));
}

/// The Kronecker product: a copy of `b` for each element of `a`, scaled by it.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto kron(const A& a, const B& b) {
  return detail::wrap<detail::product_t<A, B>>(
      detail::ops::kron(detail::handle_of(a), detail::handle_of(b)));
}

/// The cross product of vectors of three elements along an axis. The other axes broadcast.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto cross(const A& a, const B& b, detail::Integer axis = -1) {
  (void)detail::accepted<detail::Takes::number, detail::dtype_of<detail::product_t<A, B>>>();
  return detail::wrap<detail::product_t<A, B>>(
      detail::ops::cross(detail::handle_of(a), detail::handle_of(b), axis));
}

/// The sum of `conj(a) * b` along an axis. The other axes broadcast.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto vecdot(const A& a, const B& b, detail::Integer axis = -1) {
  return detail::wrap<detail::product_t<A, B>>(
      detail::ops::vecdot(detail::handle_of(a), detail::handle_of(b), axis));
}

/// The sum of products over these pairs of axes. The other axes of `a` come first, then those of
/// `b`.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto tensordot(const A& a, const B& b, const Axes& axes_a, const Axes& axes_b) {
  return detail::wrap<detail::product_t<A, B>>(
      detail::ops::tensordot(detail::handle_of(a), detail::handle_of(b), axes_a, axes_b));
}
/// The same over the last `axes` of `a` and the first `axes` of `b`.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto tensordot(const A& a, const B& b, detail::Integer axes = 2) {
  return detail::wrap<detail::product_t<A, B>>(
      detail::ops::tensordot(detail::handle_of(a), detail::handle_of(b), axes));
}

/// A sum of products in Einstein's notation, such as `"bij,bjk->bik"`. The operands are multiplied
/// two at a time, in a cheap order. Throws `ValueError` if the subscripts are malformed.
template <TensorLike X, TensorLike... Xs>
[[nodiscard]] auto einsum(std::string_view subscripts, const X& x, const Xs&... xs) {
  using T = detail::product_t<X, Xs...>;
  return detail::wrap<T>(
      detail::ops::einsum(subscripts, detail::dtype_of<T>, detail::handles_of(x, xs...)));
}

}  // namespace kiln
