#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "kiln/tensor.hpp"

namespace kiln {
namespace detail {

KILN_API void evaluate(std::span<const Handle> values);

/// Appends the values in a tensor, or in nested tuples and ranges of tensors.
template <class X>
void collect(std::vector<Handle>& values, const X& x) {
  if constexpr (TensorLike<X>) {
    values.push_back(handle_of(x));
  } else if constexpr (requires { std::begin(x); }) {
    for (const auto& item : x) collect(values, item);
  } else if constexpr (requires { std::tuple_size<X>::value; }) {
    std::apply([&](const auto&... items) { (collect(values, items), ...); }, x);
  } else {
    static_assert(TensorLike<X>, "expected a tensor, or nested tuples and vectors of tensors");
  }
}

/// The values in tensors, and in nested tuples and ranges of them, in order.
template <class... Xs>
[[nodiscard]] std::vector<Handle> handles_of(const Xs&... xs) {
  std::vector<Handle> values;
  values.reserve(sizeof...(Xs));
  (collect(values, xs), ...);
  return values;
}

}  // namespace detail

/// Starts computing tensors, or nested tuples and vectors of them, and does not wait. Results that
/// are asked for together share kernels.
template <class... Xs>
void eval(const Xs&... xs) {
  if constexpr (sizeof...(Xs) > 0 && (TensorLike<Xs> && ...)) {
    const detail::Handle values[] = {detail::handle_of(xs)...};
    detail::evaluate(values);
  } else {
    detail::evaluate(detail::handles_of(xs...));
  }
}

}  // namespace kiln
