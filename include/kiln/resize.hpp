#pragma once

#include <cstdint>
#include <utility>

#include "kiln/axes.hpp"
#include "kiln/detail/result_types.hpp"

namespace kiln {
namespace nn {

/// How `resize` finds a value between the elements.
enum class Resize : std::uint8_t {
  linear,   ///< from the two nearest along each axis
  nearest,  ///< that of the nearest, or of the later of two
};

/// The options of `resize`.
struct ResizeOptions {
  /// The kind of interpolation.
  Resize mode = Resize::linear;
};

}  // namespace nn

namespace detail::ops {

[[nodiscard]] KILN_API Handle resize(Handle x, const Integers& sizes, nn::ResizeOptions options);

}  // namespace detail::ops

namespace nn {

/// `x` sampled so that its last axes have these sizes. One size stands for all the spatial axes of
/// `[batch, channels, spatial...]`. An element lies at the centre of its cell.
template <TensorLike X>
[[nodiscard]] Tensor<detail::floating_t<X>> resize(X&& x, const detail::Integers& sizes,
                                                   ResizeOptions options = {}) {
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::resize(detail::handle_of(std::forward<X>(x)), sizes, options));
}

}  // namespace nn
}  // namespace kiln
