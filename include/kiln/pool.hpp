#pragma once

#include <utility>

#include "kiln/axes.hpp"
#include "kiln/detail/result_types.hpp"

// Pooling over 1 to 3 spatial axes of [batch, channels, spatial...]. The window and each list of
// options is one integer for all spatial axes, or one for each.

namespace kiln {
namespace nn {

/// The options of `max_pool`.
struct MaxPoolOptions {
  /// The step from one window to the next. If left out, the window.
  detail::Integers stride = {};
  /// The positions added ahead of the data: fewer than a window spans.
  detail::Integers padding = 0;
  /// Those added after it.
  detail::Integers padding_end = padding;
  /// The step from one element of a window to the next.
  detail::Integers dilation = 1;
  /// Whether a last window may overhang the padding, if it starts before the end of the data.
  bool ceil_mode = false;
};

/// The options of `avg_pool`: those of `max_pool`, and one more.
struct AvgPoolOptions {
  /// The step from one window to the next. If left out, the window.
  detail::Integers stride = {};
  /// The zeros added ahead of the data: fewer than a window spans.
  detail::Integers padding = 0;
  /// Those added after it.
  detail::Integers padding_end = padding;
  /// The step from one element of a window to the next.
  detail::Integers dilation = 1;
  /// Whether a last window may overhang the padding, if it starts before the end of the data.
  bool ceil_mode = false;
  /// Whether the zeros count in the divisor. An overhang never does.
  bool count_padding = true;
};

}  // namespace nn

namespace detail::ops {

[[nodiscard]] KILN_API Handle max_pool(Handle x, const Integers& window,
                                       const nn::MaxPoolOptions& options);
[[nodiscard]] KILN_API Handle avg_pool(Handle x, const Integers& window,
                                       const nn::AvgPoolOptions& options);

}  // namespace detail::ops

namespace nn {

/// The greatest element of each window, or NaN if it has one. The first such gets the gradient.
template <TensorLike X>
[[nodiscard]] Tensor<detail::ordered_t<X>> max_pool(X&& x, const detail::Integers& window,
                                                    const MaxPoolOptions& options = {}) {
  return detail::wrap<value_t<X>>(
      detail::ops::max_pool(detail::handle_of(std::forward<X>(x)), window, options));
}

/// The mean of each window.
template <TensorLike X>
[[nodiscard]] Tensor<detail::floating_t<X>> avg_pool(X&& x, const detail::Integers& window,
                                                     const AvgPoolOptions& options = {}) {
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::avg_pool(detail::handle_of(std::forward<X>(x)), window, options));
}

}  // namespace nn
}  // namespace kiln
