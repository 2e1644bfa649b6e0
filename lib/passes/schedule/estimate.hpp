#pragma once

#include <functional>
#include <map>

#include "passes/schedule/schedule.hpp"

namespace kiln::detail::passes {

/// What a kernel costs, roughly. Fusion compares these.
struct Estimate {
  std::map<ir::NodeId, double> reads;  ///< bytes from each input
  double other_bytes = 0;              ///< written, and passed between the kernels of a split
  double operations = 0;
  double occupancy = 1;  ///< the share of the device that it can keep busy
  int launches = 1;

  [[nodiscard]] double bytes() const;
  /// Its time, with each input's bytes scaled by `weight`.
  [[nodiscard]] double nanoseconds(const ir::Target& target,
                                   const std::function<double(ir::NodeId)>& weight) const;
};

Estimate estimate(const ScheduledNest& scheduled, const ir::Target& target);

}  // namespace kiln::detail::passes
