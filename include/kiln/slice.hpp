#pragma once

#include <concepts>
#include <cstdint>
#include <limits>

namespace kiln {
namespace detail {

/// One of a slice's three numbers: an integer of any type, or `{}` to leave it open.
struct Bound {
  constexpr Bound() = default;
  template <std::integral I>
  constexpr Bound(I bound) : value(static_cast<std::int64_t>(bound)), open(false) {
    // Bounds are clipped to the extent, so one past the largest is as good as the largest.
    if (std::unsigned_integral<I> && value < 0) value = std::numeric_limits<std::int64_t>::max();
  }

  std::int64_t value = 0;
  bool open = true;
};

}  // namespace detail

/// Python's `start:stop:step`, made by `slice`.
struct Slice {
  /// The first index, the index before which it ends, and the distance between indices.
  detail::Bound start, stop, step;
};

/// A whole axis, as Python's `:`.
[[nodiscard]] constexpr Slice slice() { return {}; }
/// The start of an axis, as Python's `:stop`.
[[nodiscard]] constexpr Slice slice(detail::Bound stop) { return {{}, stop, {}}; }
/// Python's `start:stop:step`, with `{}` for an open bound. Bounds are clipped to the axis.
[[nodiscard]] constexpr Slice slice(detail::Bound start, detail::Bound stop,
                                    detail::Bound step = {}) {
  return {start, stop, step};
}

/// The type of `newaxis`.
struct NewAxis {};
/// As a subscript, inserts an axis of extent 1.
inline constexpr NewAxis newaxis;

/// The type of `ellipsis`.
struct Ellipsis {};
/// As a subscript, stands for all the axes that the other subscripts leave.
inline constexpr Ellipsis ellipsis;

}  // namespace kiln
