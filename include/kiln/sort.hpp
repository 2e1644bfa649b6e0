#pragma once

#include <cstdint>
#include <tuple>
#include <utility>

#include "kiln/detail/result_types.hpp"

// Sorting is stable in both directions. NaN is the largest value, and the two zeros are equal.

namespace kiln {

/// The options of `sort` and `argsort`.
struct SortOptions {
  /// Whether the largest element comes first.
  bool descending = false;
};

namespace detail::ops {

[[nodiscard]] KILN_API Handle sort(Handle x, std::int64_t axis, SortOptions options = {});
[[nodiscard]] KILN_API Handle argsort(Handle x, std::int64_t axis, SortOptions options = {});
[[nodiscard]] KILN_API std::pair<Handle, Handle> topk(Handle x, std::int64_t k, std::int64_t axis);

}  // namespace detail::ops

/// The elements in order along an axis.
template <TensorLike X>
[[nodiscard]] auto sort(X&& x, detail::Integer axis = -1, SortOptions options = {}) {
  return detail::wrap<detail::ordered_t<X>>(
      detail::ops::sort(detail::handle_of(std::forward<X>(x)), axis, options));
}

/// The positions along an axis from which `sort` takes its elements.
template <TensorLike X>
[[nodiscard]] auto argsort(X&& x, detail::Integer axis = -1, SortOptions options = {}) {
  return detail::wrap<detail::position_t<X>>(
      detail::ops::argsort(detail::handle_of(std::forward<X>(x)), axis, options));
}

/// (values, positions) of the `k` largest elements along an axis, the largest first.
template <TensorLike X>
[[nodiscard]] auto topk(X&& x, detail::Integer k, detail::Integer axis = -1) {
  auto [values, positions] = detail::ops::topk(detail::handle_of(std::forward<X>(x)), k, axis);
  return std::tuple{detail::wrap<detail::ordered_t<X>>(std::move(values)),
                    detail::wrap<std::int64_t>(std::move(positions))};
}

}  // namespace kiln
