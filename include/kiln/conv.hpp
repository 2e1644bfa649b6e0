#pragma once

#include <utility>

#include "kiln/axes.hpp"
#include "kiln/products.hpp"

// Convolutions over 1 to 3 spatial axes. Data is [batch, channels, spatial...] and a filter is
// [output channels, input channels / groups, taps...]. Types are as for `matmul`.

namespace kiln {
namespace nn {

/// The options of a convolution. Each list is one integer for all spatial axes, or one for each.
struct ConvOptions {
  /// The step from one window to the next.
  detail::Integers stride = 1;
  /// The zeros ahead of the data.
  detail::Integers padding = 0;
  /// The zeros after it.
  detail::Integers padding_end = padding;
  /// The step from one tap to the next.
  detail::Integers dilation = 1;
  /// The channels are cut into this many parts, which are convolved separately.
  detail::Integer groups = 1;
  /// Whether the taps are reversed, as in a true convolution. If not, it is a cross-correlation.
  bool flip = false;
};

}  // namespace nn

namespace detail::ops {

/// `bias` may be empty.
[[nodiscard]] KILN_API Handle conv(Handle x, Handle w, Handle bias, const nn::ConvOptions& options);
[[nodiscard]] KILN_API Handle conv_transpose(Handle x, Handle w, Handle bias,
                                             const nn::ConvOptions& options);
[[nodiscard]] KILN_API Handle conv_backward_data(Handle dy, Handle w, const Shape& x_shape,
                                                 const nn::ConvOptions& options);
[[nodiscard]] KILN_API Handle conv_backward_filter(Handle x, Handle dy, const Shape& w_shape,
                                                   const nn::ConvOptions& options);

}  // namespace detail::ops

namespace nn {

/// The convolution of `x` with the filter `w`.
template <TensorLike X, TensorLike W>
[[nodiscard]] auto conv(X&& x, W&& w, const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<X, W>>(detail::ops::conv(
      detail::handle_of(std::forward<X>(x)), detail::handle_of(std::forward<W>(w)), {}, options));
}

/// The same plus `bias`, which has one element for each output channel.
template <TensorLike X, TensorLike W, TensorLike B>
[[nodiscard]] auto conv(X&& x, W&& w, B&& bias, const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<X, W, B>>(detail::ops::conv(
      detail::handle_of(std::forward<X>(x)), detail::handle_of(std::forward<W>(w)),
      detail::handle_of(std::forward<B>(bias)), options));
}

/// The gradient of `conv(x, w, options)` for an `x` of that shape, given `dy`, that of its result.
template <TensorLike Y, TensorLike W>
[[nodiscard]] auto conv_backward_data(Y&& dy, W&& w, const Shape& x_shape,
                                      const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<Y, W>>(
      detail::ops::conv_backward_data(detail::handle_of(std::forward<Y>(dy)),
                                      detail::handle_of(std::forward<W>(w)), x_shape, options));
}

/// The gradient of `conv(x, w, options)` for a `w` of that shape, given `dy`, that of its result.
template <TensorLike X, TensorLike Y>
[[nodiscard]] auto conv_backward_filter(X&& x, Y&& dy, const Shape& w_shape,
                                        const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<X, Y>>(
      detail::ops::conv_backward_filter(detail::handle_of(std::forward<X>(x)),
                                        detail::handle_of(std::forward<Y>(dy)), w_shape, options));
}

/// The transposed convolution: `conv_backward_data` for the smallest shape that fits. `w` is
/// [input channels, output channels / groups, taps...], and padding is cut from the result.
template <TensorLike X, TensorLike W>
[[nodiscard]] auto conv_transpose(X&& x, W&& w, const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<X, W>>(detail::ops::conv_transpose(
      detail::handle_of(std::forward<X>(x)), detail::handle_of(std::forward<W>(w)), {}, options));
}

/// The same plus `bias`, which has one element for each output channel.
template <TensorLike X, TensorLike W, TensorLike B>
[[nodiscard]] auto conv_transpose(X&& x, W&& w, B&& bias, const ConvOptions& options = {}) {
  return detail::wrap<detail::product_t<X, W, B>>(detail::ops::conv_transpose(
      detail::handle_of(std::forward<X>(x)), detail::handle_of(std::forward<W>(w)),
      detail::handle_of(std::forward<B>(bias)), options));
}

}  // namespace nn
}  // namespace kiln
