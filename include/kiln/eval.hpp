#pragma once

#include <span>

#include "kiln/detail/structure.hpp"
#include "kiln/tensor.hpp"

namespace kiln {
namespace detail {

KILN_API void evaluate(std::span<const Handle> values);

}  // namespace detail

/// Starts computing tensors, or structures of them, and does not wait. Results that are asked for
/// together share kernels.
template <class... Xs>
void eval(const Xs&... xs) {
  if constexpr (sizeof...(Xs) == 1 && (TensorLike<Xs> && ...)) {
    const detail::Handle& value = (detail::Access::peek(xs), ...);
    if (value) detail::evaluate({&value, 1});
  } else if constexpr (sizeof...(Xs) > 0 && (TensorLike<Xs> && ...)) {
    const detail::Handle values[] = {detail::handle_of(xs)...};
    detail::evaluate(values);
  } else {
    detail::evaluate(detail::handles_of(xs...));
  }
}

}  // namespace kiln
