#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "kiln/tensor.hpp"

namespace kiln::detail {

/// The values as a tuple of tensors with the element types `Ts`.
template <class... Ts>
[[nodiscard]] std::tuple<Tensor<Ts>...> wrap_all(std::span<const Handle> values) {
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    return std::tuple<Tensor<Ts>...>(wrap<Ts>(values[i])...);
  }(std::index_sequence_for<Ts...>());
}

/// The values as a vector of tensors of `T`.
template <class T>
[[nodiscard]] std::vector<Tensor<T>> wrap_each(std::vector<Handle> values) {
  std::vector<Tensor<T>> tensors;
  tensors.reserve(values.size());
  for (Handle& value : values) tensors.push_back(wrap<T>(std::move(value)));
  return tensors;
}

}  // namespace kiln::detail
