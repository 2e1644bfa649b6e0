#pragma once

#include <optional>
#include <utility>

#include "kiln/detail/result_types.hpp"

namespace kiln {
namespace nn {

/// The options of `attention`.
struct AttentionOptions {
  /// Whether query i sees only the keys 0 to i.
  bool causal = false;
  /// The factor of the scores. If left out, one over the square root of the queries' width.
  std::optional<double> scale = {};
};

}  // namespace nn

namespace detail {
namespace ops {

/// `mask` may be null.
[[nodiscard]] KILN_API Handle attention(DType type, Handle q, Handle k, Handle v, Handle mask,
                                        const nn::AttentionOptions& options);

}  // namespace ops

template <class Q, class K, class V>
[[nodiscard]] auto attend(Q&& q, K&& k, V&& v, Handle mask, const nn::AttentionOptions& options) {
  constexpr DType type = inexact_type(
      accepted<Takes::floating, promote({operand_type<Q>, operand_type<K>, operand_type<V>})>());
  return wrap<element_t<type>>(
      ops::attention(type, handle_of(std::forward<Q>(q)), handle_of(std::forward<K>(k)),
                     handle_of(std::forward<V>(v)), std::move(mask), options));
}

}  // namespace detail

namespace nn {

/// `softmax(scale * q k^T) v`, on `[..., heads, length, width]`. `k` and `v` may have fewer heads,
/// each of which then serves a run of the queries' heads.
template <TensorLike Q, TensorLike K, TensorLike V>
[[nodiscard]] auto attention(Q&& q, K&& k, V&& v, const AttentionOptions& options = {}) {
  return detail::attend(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v), {}, options);
}

/// The same with a mask that broadcasts to `[..., heads, queries, keys]`. A `bool` mask is true for
/// the keys that a query sees, and a float one is added to the scores. A query that sees no key
/// gives zeros.
template <TensorLike Q, TensorLike K, TensorLike V, TensorLike M>
[[nodiscard]] auto attention(Q&& q, K&& k, V&& v, M&& mask, const AttentionOptions& options = {}) {
  static_assert(
      detail::dtype_in<M> == detail::DType::boolean || detail::is_float(detail::dtype_in<M>),
      "a mask holds bools, or floats to be added: write mask != 0");
  return detail::attend(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v),
                        detail::handle_of(std::forward<M>(mask)), options);
}

}  // namespace nn
}  // namespace kiln
