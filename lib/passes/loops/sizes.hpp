#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

// Plans are exact, and kernels are symbolic: a size reaches a kernel as a parameter, so that one
// binary serves similar sizes. These are the only facts about a size that its code may rely on,
// beside the thresholds by which its schedule was chosen.

namespace kiln::detail::passes {

/// Whether an extent or a stride is so small that kernels have it as a constant.
constexpr bool is_tiny(std::int64_t size) { return size >= -32 && size <= 32; }

/// The largest number that a kernel may know to divide the size.
constexpr std::int64_t known_factor(std::int64_t size) {
  return is_tiny(size) ? std::max(size, -size) : std::gcd(size, 16);
}

/// A CPU stores past its caches only aligned vectors of at least this size.
inline constexpr int least_streamed_bytes = 32;

}  // namespace kiln::detail::passes
