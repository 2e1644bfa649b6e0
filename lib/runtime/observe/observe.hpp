#pragma once

#include "ir/graph.hpp"
#include "kiln/device.hpp"
#include "passes/compile.hpp"

// Where the runtime tells `KILN_DEBUG`, `KILN_TRACE` and `benchmark` what it plans.

namespace kiln::detail::runtime {

/// Running totals of one thread's evaluations.
struct Tally {
  double bytes_moved = 0;
  double planning_seconds = 0;
};
inline constinit thread_local Tally tally;

/// The making of one plan: logs why and what, and times it and its passes.
class ObservedPlanning {
 public:
  ObservedPlanning(DeviceState& device, const ir::Graph& graph, passes::CompileOptions options);
  ObservedPlanning(const ObservedPlanning&) = delete;
  ObservedPlanning& operator=(const ObservedPlanning&) = delete;
  ~ObservedPlanning();

  /// The options, with an observer of the passes if one is wanted.
  [[nodiscard]] const passes::CompileOptions& options() const { return options_; }

 private:
  passes::CompileOptions options_;
  double start_ = 0, pass_start_ = 0;
};

}  // namespace kiln::detail::runtime
