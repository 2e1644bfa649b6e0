#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/observe/trace.hpp"
#include "runtime/plan/plan.hpp"

// Where the runtime tells `KILN_DEBUG`, `KILN_TRACE` and `benchmark` what it does. Whether a step
// is watched is decided when it is planned, so that a launch does not even ask.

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

/// Has each step of the plan logged and traced, as far as that is asked for, and totals its bytes.
void observe_steps(const ir::Program& program, Plan& plan);

/// Logs a transfer to or from a device, and traces it for as long as this lives.
class ObservedTransfer {
 public:
  ObservedTransfer(DeviceState& device, std::string_view direction, std::int64_t bytes);

 private:
  std::optional<trace::DeviceSpan> span_;
};

}  // namespace kiln::detail::runtime
