#pragma once

#include <utility>

#include "kiln/detail/result_types.hpp"
#include "kiln/random.hpp"

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API Handle dropout(Handle x, double p, Philox& rng);

}  // namespace detail::ops

namespace nn {

/// `x` with each element set to 0 with the probability `p`, and otherwise divided by `1 - p`.
template <TensorLike X>
[[nodiscard]] Tensor<detail::floating_t<X>> dropout(X&& x, double p, Philox& rng) {
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::dropout(detail::handle_of(std::forward<X>(x)), p, rng));
}

}  // namespace nn
}  // namespace kiln
