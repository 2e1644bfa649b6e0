#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "kiln/detail/wrap.hpp"
#include "kiln/selection.hpp"
#include "kiln/views.hpp"

// A negative index counts from the end. One out of range touches no memory, and every read of a
// result that uses it throws `IndexError`.

namespace kiln {

/// The options of `put` and the scatters.
struct ScatterOptions {
  /// A promise that no index repeats, which saves the work of ordering the writes.
  bool unique = false;
};

/// Which end of a run of equal elements `searchsorted` finds.
enum class Side : std::uint8_t { left, right };

/// The options of `searchsorted`.
struct SearchOptions {
  /// Whether a value goes before or after the elements that equal it.
  Side side = Side::left;
};

namespace detail {
namespace ops {

[[nodiscard]] KILN_API Handle take(Handle x, Handle index, std::int64_t axis);
[[nodiscard]] KILN_API Handle take_along_axis(Handle x, Handle index, std::int64_t axis);
[[nodiscard]] KILN_API Handle put(Handle x, Handle index, Term values, ScatterOptions options);
[[nodiscard]] KILN_API Handle scatter_add(Handle x, Handle index, Term values,
                                          ScatterOptions options);
[[nodiscard]] KILN_API Handle scatter_min(Handle x, Handle index, Term values,
                                          ScatterOptions options);
[[nodiscard]] KILN_API Handle scatter_max(Handle x, Handle index, Term values,
                                          ScatterOptions options);
[[nodiscard]] KILN_API Handle flatnonzero(Handle x);
[[nodiscard]] KILN_API std::vector<Handle> nonzero(Handle x);
/// `weights` may be null.
[[nodiscard]] KILN_API Handle bincount(Handle x, Handle weights, std::int64_t minlength);
[[nodiscard]] KILN_API Handle repeat_each(const Handle& x, const Handle& counts, std::int64_t axis);
[[nodiscard]] KILN_API Handle searchsorted(const Handle& sorted, Term values,
                                           SearchOptions options);

}  // namespace ops

template <class I>
[[nodiscard]] Handle index_of(I&& index) {
  static_assert(is_integer(dtype_in<I>), "indices are integers: use kl::astype, or x(mask)");
  return handle_of(std::forward<I>(index));
}

}  // namespace detail

/// The slices of `x` at `index` along an axis, which gives way to the axes of `index`.
template <TensorLike X, TensorLike I>
[[nodiscard]] Tensor<value_t<X>> take(X&& x, I&& index, detail::Integer axis = 0) {
  return detail::wrap<value_t<X>>(detail::ops::take(
      detail::handle_of(std::forward<X>(x)), detail::index_of(std::forward<I>(index)), axis));
}

/// From each row along an axis, the elements that the same row of `index` names. The two have one
/// rank, and broadcast along the other axes.
template <TensorLike X, TensorLike I>
[[nodiscard]] Tensor<value_t<X>> take_along_axis(X&& x, I&& index, detail::Integer axis = -1) {
  return detail::wrap<value_t<X>>(detail::ops::take_along_axis(
      detail::handle_of(std::forward<X>(x)), detail::index_of(std::forward<I>(index)), axis));
}

#define KILN_SCATTER(name, takes)                                                              \
  template <TensorLike X, TensorLike I, detail::Operand V>                                     \
  [[nodiscard]] Tensor<value_t<X>> name(X&& x, I&& index, V&& values,                          \
                                        ScatterOptions options = {}) {                         \
    detail::check_assignable<detail::dtype_in<V>,                                              \
                             detail::accepted<detail::Takes::takes, detail::dtype_in<X>>()>(); \
    return detail::wrap<value_t<X>>(detail::ops::name(                                         \
        detail::handle_of(std::forward<X>(x)), detail::index_of(std::forward<I>(index)),       \
        detail::term_of(std::forward<V>(values)), options));                                   \
  }

/// A new tensor: `x` with `values` written at `index` along axis 0. The last of repeats wins.
KILN_SCATTER(put, any)
/// A new tensor: `x` with `values` added at `index` along axis 0, once for each repeat. Floats give
/// the same bits on every run only under `.deterministic = true`.
KILN_SCATTER(scatter_add, any)
/// A new tensor: at `index` along axis 0, the least of `x` and all the `values` that go there.
KILN_SCATTER(scatter_min, ordered)
/// A new tensor: at `index` along axis 0, the greatest of `x` and all the `values` that go there.
KILN_SCATTER(scatter_max, ordered)

#undef KILN_SCATTER

/// The row-major positions of the nonzero elements. Evaluates at the call, to count them.
template <TensorLike X>
[[nodiscard]] Tensor<std::int64_t> flatnonzero(X&& x) {
  return detail::wrap<std::int64_t>(
      detail::ops::flatnonzero(detail::handle_of(std::forward<X>(x))));
}

/// For each axis, the coordinates of the nonzero elements. Evaluates at the call, to count them.
template <TensorLike X>
[[nodiscard]] auto nonzero(X&& x) {
  return detail::wrap_each<std::int64_t>(
      detail::ops::nonzero(detail::handle_of(std::forward<X>(x))));
}

/// How often each of 0, 1, ... occurs in `x`, which has one axis and no negative element. Evaluates
/// at the call, to find the length.
template <TensorLike X>
[[nodiscard]] Tensor<std::int64_t> bincount(X&& x, detail::Integer minlength = 0) {
  (void)detail::accepted<detail::Takes::bits, detail::dtype_in<X>>();
  return detail::wrap<std::int64_t>(
      detail::ops::bincount(detail::handle_of(std::forward<X>(x)), {}, minlength));
}

/// The same, adding each element's weight in place of 1.
template <TensorLike X, TensorLike W>
[[nodiscard]] Tensor<double> bincount(X&& x, W&& weights, detail::Integer minlength = 0) {
  (void)detail::accepted<detail::Takes::bits, detail::dtype_in<X>>();
  (void)detail::accepted<detail::Takes::ordered, detail::dtype_in<W>>();
  return detail::wrap<double>(detail::ops::bincount(detail::handle_of(std::forward<X>(x)),
                                                    detail::handle_of(std::forward<W>(weights)),
                                                    minlength));
}

/// Each slice along an axis, repeated as often as its element of `counts` says. Evaluates at the
/// call, to find the length.
template <TensorLike X, TensorLike C>
[[nodiscard]] Tensor<value_t<X>> repeat(const X& x, const C& counts, detail::Integer axis) {
  return detail::wrap<value_t<X>>(
      detail::ops::repeat_each(detail::handle_of(x), detail::index_of(counts), axis));
}
/// The same for the elements of the flattened tensor.
template <TensorLike X, TensorLike C>
[[nodiscard]] Tensor<value_t<X>> repeat(const X& x, const C& counts) {
  return kiln::repeat(kiln::flatten(x), counts, 0);
}

/// Where each value would go in `sorted`, which has one axis and the order of `sort`.
template <TensorLike X, detail::Operand V>
[[nodiscard]] Tensor<std::int64_t> searchsorted(X&& sorted, V&& values,
                                                SearchOptions options = {}) {
  (void)detail::accepted<detail::Takes::ordered,
                         detail::promote(detail::dtype_in<X>, detail::dtype_in<V>)>();
  return detail::wrap<std::int64_t>(
      detail::ops::searchsorted(detail::handle_of(std::forward<X>(sorted)),
                                detail::term_of(std::forward<V>(values)), options));
}

}  // namespace kiln
