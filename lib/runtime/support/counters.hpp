#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::detail::runtime {

/// The live form of `Stats`.
struct Counters {
  using Counter = std::atomic<std::int64_t>;

  Counter kernels_launched, kernels_compiled, disk_cache_hits, transfers, fallbacks;
  Counter device_allocations, live_bytes, peak_bytes, plans_made;

  void add_live_bytes(std::int64_t bytes) noexcept {
    const std::int64_t live = live_bytes += bytes;
    std::int64_t peak = peak_bytes.load();
    while (peak < live && !peak_bytes.compare_exchange_weak(peak, live)) {
    }
  }
};

inline constinit Counters counters{};

}  // namespace kiln::detail::runtime
