#pragma once

#include <complex>
#include <kiln/kiln.hpp>
#include <tuple>

namespace example {

namespace kl = kiln;

/// For each c = x + iy, as (y, x): how many rounds of z = z * z + c take z from 0 to a distance of
/// 2, up to `limit`. Each point loops on its own, inside one kernel.
inline kl::Tensor<int> escape_times(const kl::Tensor<double>& x, const kl::Tensor<double>& y,
                                    int limit) {
  const auto c = kl::complex(x, kl::expand_dims(y, 1));
  return std::get<1>(kl::while_loop(
      std::tuple{kl::zeros_like(c), kl::zeros<int>(c.shape())},
      [&](auto z, auto n) { return kl::abs(z) < 2 && n < limit; },
      [&](auto z, auto n) { return std::tuple{z * z + c, n + 1}; }));
}

}  // namespace example
