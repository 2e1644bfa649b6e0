#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace kiln::detail {

/// What integers, slices of step 1 and new axes select from a tensor that has few axes.
struct Box {
  static constexpr std::size_t most_axes = 6;
  std::array<std::int64_t, most_axes> starts{};
  std::uint32_t dropped = 0;   ///< a bit for each axis of the tensor that an integer takes
  std::uint32_t inserted = 0;  ///< a bit for each axis of the selection that is new
};

}  // namespace kiln::detail
