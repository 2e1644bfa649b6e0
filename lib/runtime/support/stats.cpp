#include "kiln/stats.hpp"

#include "runtime/support/counters.hpp"

namespace kiln {

using detail::runtime::counters;

Stats stats() {
  return {.kernels_launched = counters.kernels_launched,
          .kernels_compiled = counters.kernels_compiled,
          .disk_cache_hits = counters.disk_cache_hits,
          .transfers = counters.transfers,
          .fallbacks = counters.fallbacks,
          .device_allocations = counters.device_allocations,
          .live_bytes = counters.live_bytes(),
          .peak_bytes = counters.peak_bytes,
          .plans_made = counters.plans_made};
}

void reset_stats() {
  for (auto* counter : {&counters.kernels_launched, &counters.kernels_compiled,
                        &counters.disk_cache_hits, &counters.transfers, &counters.fallbacks,
                        &counters.device_allocations, &counters.plans_made}) {
    *counter = 0;
  }
  counters.peak_bytes = counters.live_bytes();
}

}  // namespace kiln
