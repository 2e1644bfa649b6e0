#pragma once

#include <kiln/kiln.hpp>

// Harris's corner detector. At a corner the image changes along both axes, so the 2 x 2 matrix of
// its gradients' products, summed over a neighbourhood, has two large eigenvalues.

namespace example {

namespace kl = kiln;

using Image = kl::Tensor<float>;

/// Convolves each column with three taps. The edge rows repeat.
inline Image filter_columns(const Image& x, double above, double own, double below) {
  const Image tall = kl::pad(x, {{1, 1}, {0, 0}}, {.mode = kl::Pad::edge});
  return above * tall(kl::slice(-2)) + own * x + below * tall(kl::slice(2, {}));
}

inline Image filter_rows(const Image& x, double left, double own, double right) {
  return kl::transpose(filter_columns(kl::transpose(x), left, own, right));
}

inline Image blur(const Image& x) {
  return filter_rows(filter_columns(x, 0.25, 0.5, 0.25), 0.25, 0.5, 0.25);
}

/// Positive at a corner, negative along an edge, and near zero where the image is flat.
inline Image harris_response(const Image& image) {
  const Image dy = filter_rows(filter_columns(image, -0.5, 0, 0.5), 0.25, 0.5, 0.25);
  const Image dx = filter_rows(filter_columns(image, 0.25, 0.5, 0.25), -0.5, 0, 0.5);
  const Image yy = blur(dy * dy), xx = blur(dx * dx), yx = blur(dy * dx);
  return yy * xx - yx * yx - 0.04 * (yy + xx) * (yy + xx);
}

/// The row and column, as (n, 2), of each response that is the greatest within `spacing` pixels,
/// and more than `quality` times the greatest of all.
inline kl::Tensor<std::int64_t> corners(const Image& image, double quality, std::int64_t spacing) {
  const Image response = harris_response(image);
  const Image nearby = kl::nn::max_pool(response(kl::newaxis, kl::newaxis), 2 * spacing + 1,
                                        {.stride = 1, .padding = spacing})(0, 0);
  const auto at =
      kl::flatnonzero(response == nearby && response > quality * kl::maximum(kl::max(response), 0));
  const std::int64_t width = image.shape()[1];
  return kl::stack({kl::floor_divide(at, width), at % width}, 1);
}

}  // namespace example
