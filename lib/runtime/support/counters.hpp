#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::detail::runtime {

/// The live form of `Stats`.
struct Counters {
  using Counter = std::atomic<std::int64_t>;

  /// The live bytes of one pool. Its lock is over them, which is cheaper than one atomic total.
  struct Share {
    Counter bytes = 0;
    Share* next = nullptr;
  };

  Counter kernels_launched, kernels_compiled, disk_cache_hits, transfers, fallbacks;
  Counter device_allocations, peak_bytes, plans_made;
  std::atomic<Share*> shares;

  /// The share is never destroyed.
  void add(Share& share) noexcept {
    share.next = shares.load();
    while (!shares.compare_exchange_weak(share.next, &share)) {
    }
  }

  [[nodiscard]] std::int64_t live_bytes() const noexcept {
    std::int64_t total = 0;
    for (const Share* it = shares.load(); it != nullptr; it = it->next) total += it->bytes;
    return total;
  }

  void raise_peak() noexcept {
    const std::int64_t live = live_bytes();
    std::int64_t peak = peak_bytes.load();
    while (peak < live && !peak_bytes.compare_exchange_weak(peak, live)) {
    }
  }
};

inline constinit Counters counters{};

}  // namespace kiln::detail::runtime
