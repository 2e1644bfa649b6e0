#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "kiln/axes.hpp"
#include "kiln/detail/number.hpp"
#include "kiln/tensor.hpp"

// Functions that only choose and arrange elements. None copies: each becomes index arithmetic in
// the kernel that reads it.

namespace kiln {

/// What `pad` puts around the elements `a b c`.
enum class Pad : std::uint8_t {
  constant,   ///< `v v | a b c | v v`
  edge,       ///< `a a | a b c | c c`
  reflect,    ///< `c b | a b c | b a`
  symmetric,  ///< `b a | a b c | c b`
  wrap,       ///< `b c | a b c | a b`
};

/// The options of `pad`.
struct PadOptions {
  /// Where the new elements come from.
  Pad mode = Pad::constant;
  /// The new elements of `Pad::constant`.
  detail::Number value = 0;
};

namespace detail {

/// How far `pad` extends each axis. A single pair stands for all axes.
struct PadWidths {
  /// The widths of one axis.
  struct Pair {
    /// The numbers of new elements at its two ends.
    Integer before, after;
  };

  /// A pair for each axis: `{{1, 1}, {0, 2}}`.
  PadWidths(std::initializer_list<Pair> list) : pairs(list) {}
  /// One pair: `{1, 2}`.
  template <std::integral I, std::integral J>
  PadWidths(I before, J after) : PadWidths({Pair{before, after}}) {}
  /// One width for both ends.
  template <std::integral I>
  PadWidths(I width) : PadWidths(width, width) {}
  /// A pair for each axis, from a vector of pairs, tuples or arrays.
  template <class P>
  PadWidths(const std::vector<P>& list) {
    for (const auto& [before, after] : list) pairs.push_back({before, after});
  }

  /// The pairs, outermost axis first.
  std::vector<Pair> pairs;
};

namespace ops {

[[nodiscard]] KILN_API Handle reshape(Handle x, const Shape& shape);
[[nodiscard]] KILN_API Handle flatten(Handle x);
[[nodiscard]] KILN_API Handle transpose(Handle x, const AxesOrAll& order = all_axes);
[[nodiscard]] KILN_API Handle swapaxes(Handle x, std::int64_t first, std::int64_t second);
[[nodiscard]] KILN_API Handle moveaxis(Handle x, std::int64_t from, std::int64_t to);
[[nodiscard]] KILN_API Handle broadcast_to(Handle x, const Shape& shape);
[[nodiscard]] KILN_API Handle expand_dims(Handle x, const Axes& axes);
[[nodiscard]] KILN_API Handle squeeze(Handle x, const AxesOrAll& axes = all_axes);
[[nodiscard]] KILN_API Handle flip(Handle x, const AxesOrAll& axes = all_axes);
[[nodiscard]] KILN_API Handle roll(Handle x, const Integers& shifts,
                                   const AxesOrAll& axes = all_axes);
[[nodiscard]] KILN_API Handle pad(Handle x, const PadWidths& widths,
                                  const PadOptions& options = {});
[[nodiscard]] KILN_API Handle tile(Handle x, const Shape& counts);
[[nodiscard]] KILN_API Handle repeat(Handle x, std::int64_t count, std::int64_t axis);
[[nodiscard]] KILN_API Handle sliding_window(Handle x, std::int64_t size, std::int64_t axis = -1);
[[nodiscard]] KILN_API Handle as_strided(Handle x, const Shape& shape, const Integers& strides,
                                         std::int64_t offset = 0);

}  // namespace ops
}  // namespace detail

/// The same elements in row-major order. One extent may be -1, and is then inferred.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> reshape(X&& x, const Shape& shape) {
  return detail::wrap<value_t<X>>(
      detail::ops::reshape(detail::handle_of(std::forward<X>(x)), shape));
}

/// The elements along one axis, in row-major order.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> flatten(X&& x) {
  return detail::wrap<value_t<X>>(detail::ops::flatten(detail::handle_of(std::forward<X>(x))));
}

/// Axis i of the result is axis `order[i]` of `x`. With no order, the axes are reversed.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> transpose(X&& x, const detail::AxesOrAll& order = all_axes) {
  return detail::wrap<value_t<X>>(
      detail::ops::transpose(detail::handle_of(std::forward<X>(x)), order));
}

/// Two axes exchanged.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> swapaxes(X&& x, detail::Integer first, detail::Integer second) {
  return detail::wrap<value_t<X>>(
      detail::ops::swapaxes(detail::handle_of(std::forward<X>(x)), first, second));
}

/// One axis moved to another place, with the others in their order.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> moveaxis(X&& x, detail::Integer from, detail::Integer to) {
  return detail::wrap<value_t<X>>(
      detail::ops::moveaxis(detail::handle_of(std::forward<X>(x)), from, to));
}

/// Repeated to a shape by NumPy's rule.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> broadcast_to(X&& x, const Shape& shape) {
  return detail::wrap<value_t<X>>(
      detail::ops::broadcast_to(detail::handle_of(std::forward<X>(x)), shape));
}

/// With new axes of extent 1, at these places of the result.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> expand_dims(X&& x, const Axes& axes) {
  return detail::wrap<value_t<X>>(
      detail::ops::expand_dims(detail::handle_of(std::forward<X>(x)), axes));
}

/// Without these axes, whose extents must be 1. With no axes, without all of extent 1.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> squeeze(X&& x, const detail::AxesOrAll& axes = all_axes) {
  return detail::wrap<value_t<X>>(
      detail::ops::squeeze(detail::handle_of(std::forward<X>(x)), axes));
}

/// Reversed along these axes, or along all.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> flip(X&& x, const detail::AxesOrAll& axes = all_axes) {
  return detail::wrap<value_t<X>>(detail::ops::flip(detail::handle_of(std::forward<X>(x)), axes));
}

/// Rotated towards higher indices, by one shift or one for each axis. With no axes, as if flat.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> roll(X&& x, const detail::Integers& shifts,
                                      const detail::AxesOrAll& axes = all_axes) {
  return detail::wrap<value_t<X>>(
      detail::ops::roll(detail::handle_of(std::forward<X>(x)), shifts, axes));
}

/// Extended before and after along each axis.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> pad(X&& x, const detail::PadWidths& widths,
                                     const PadOptions& options = {}) {
  return detail::wrap<value_t<X>>(
      detail::ops::pad(detail::handle_of(std::forward<X>(x)), widths, options));
}

/// The whole tensor repeated along each axis. The shorter of the two shapes gains leading ones.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> tile(X&& x, const Shape& counts) {
  return detail::wrap<value_t<X>>(detail::ops::tile(detail::handle_of(std::forward<X>(x)), counts));
}

/// Each element repeated `count` times along an axis.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> repeat(X&& x, detail::Integer count, detail::Integer axis) {
  return detail::wrap<value_t<X>>(
      detail::ops::repeat(detail::handle_of(std::forward<X>(x)), count, axis));
}
/// Each element of the flattened tensor repeated `count` times.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> repeat(X&& x, detail::Integer count) {
  return kiln::repeat(kiln::flatten(std::forward<X>(x)), count, 0);
}

/// Every run of `size` neighbours along an axis, which shrinks. The runs are a new last axis.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> sliding_window(X&& x, detail::Integer size,
                                                detail::Integer axis = -1) {
  return detail::wrap<value_t<X>>(
      detail::ops::sliding_window(detail::handle_of(std::forward<X>(x)), size, axis));
}

/// `result[i...]` is row-major element number `offset + sum(strides * i)` of `x`. Strides count
/// elements. Throws `IndexError` at the call if any of those does not exist.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> as_strided(X&& x, const Shape& shape,
                                            const detail::Integers& strides,
                                            detail::Integer offset = 0) {
  return detail::wrap<value_t<X>>(
      detail::ops::as_strided(detail::handle_of(std::forward<X>(x)), shape, strides, offset));
}

}  // namespace kiln
