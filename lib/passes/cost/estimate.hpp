#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// What a scheduled nest costs, roughly. Schedules, fusions and library calls are all compared by
/// this.
struct Estimate {
  std::map<ir::NodeId, double> reads;  ///< bytes from each input
  double other_bytes = 0;              ///< written, and passed between the kernels of a split
  double ns_per_byte = 0;
  bool is_cached = false;  ///< so the bytes move faster than that
  double missing_ns = 0;   ///< for the lines that gathers fetch, on the way that those bytes take

  // The times that would each be the whole if nothing else held the device up.
  double computing_ns = 0;
  double accessing_ns = 0;  ///< loads and stores, as far as the first cache
  double waiting_ns = 0;    ///< chains of dependent work that too few threads overlap

  /// Its bytes move before and after its other work, and not meanwhile.
  bool moves_apart = false;

  double launching_ns = 0;
  double compile_ns = 0;
  double operations = 0;  ///< the arithmetic that is asked for, in additions
  double occupancy = 1;   ///< the share of the processors that it keeps busy

  [[nodiscard]] double bytes() const;
  /// Its time, with each input's bytes scaled by `weight` if there is one.
  [[nodiscard]] double nanoseconds(double arithmetic_weight = 1,
                                   const std::function<double(ir::NodeId)>& weight = {}) const;
};

/// Whether work on so many bytes is likely to find them in a CPU's caches still, from the kernel or
/// the turn before.
bool stays_in_cache(double bytes, const ir::Target& target);

/// Its time and the parts of that, in one line.
std::string to_string(const Estimate& it);

Estimate estimate(const LoopNest& loops, const ir::Target& target);

}  // namespace kiln::detail::passes
