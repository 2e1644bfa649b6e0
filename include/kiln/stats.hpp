#pragma once

#include <cstdint>

#include "kiln/detail/export.hpp"

namespace kiln {

/// What the whole process has done since it began, or since `reset_stats`.
struct Stats {
  std::int64_t kernels_launched = 0;    ///< generated kernels and calls of a `custom_op`
  std::int64_t kernels_compiled = 0;    ///< kernels that neither cache held
  std::int64_t disk_cache_hits = 0;     ///< kernels that were loaded from the disk cache
  std::int64_t transfers = 0;           ///< tensors copied from one device to another
  std::int64_t fallbacks = 0;           ///< times that the CPU ran what a device could not
  std::int64_t device_allocations = 0;  ///< buffers that the pool had to ask a driver for
  std::int64_t live_bytes = 0;          ///< in tensors and temporaries; not idle pooled memory
  std::int64_t peak_bytes = 0;          ///< the highest `live_bytes`
  std::int64_t plans_made = 0;          ///< times that a graph had to be fused and scheduled
};

/// The counters as they are now.
[[nodiscard]] KILN_API Stats stats();

/// Zeroes the counters, and sets `peak_bytes` to `live_bytes`.
KILN_API void reset_stats();

}  // namespace kiln
