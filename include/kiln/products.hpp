#pragma once

#include <utility>

#include "kiln/detail/result_types.hpp"

// The operands of a product are promoted to one type, which the result has too. Integers wrap, and
// 16-bit floats accumulate in `float`. Nothing is conjugated.

namespace kiln {
namespace detail {

/// The element type of a product of these tensors.
template <class... Xs>
using product_t = element_t<promote({OperandType{dtype_in<Xs>}...})>;

namespace ops {

[[nodiscard]] KILN_API Handle matmul(Handle a, Handle b);
[[nodiscard]] KILN_API Handle dot(Handle a, Handle b);
[[nodiscard]] KILN_API Handle outer(Handle a, Handle b);

}  // namespace ops
}  // namespace detail

/// The matrix product over the last two axes; the others broadcast. An operand of rank 1 is a row
/// on the left and a column on the right, and that axis is left out of the result.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto matmul(A&& a, B&& b) {
  return detail::wrap<detail::product_t<A, B>>(detail::ops::matmul(
      detail::handle_of(std::forward<A>(a)), detail::handle_of(std::forward<B>(b))));
}

/// The sum of products over the last axis of `a` and the last but one (or the only one) of `b`. The
/// result has the other axes of `a` and then those of `b`. An operand of rank 0 scales the other.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto dot(A&& a, B&& b) {
  return detail::wrap<detail::product_t<A, B>>(detail::ops::dot(
      detail::handle_of(std::forward<A>(a)), detail::handle_of(std::forward<B>(b))));
}

/// The matrix of each element of `a` times each element of `b`.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto outer(A&& a, B&& b) {
  return detail::wrap<detail::product_t<A, B>>(detail::ops::outer(
      detail::handle_of(std::forward<A>(a)), detail::handle_of(std::forward<B>(b))));
}

}  // namespace kiln
