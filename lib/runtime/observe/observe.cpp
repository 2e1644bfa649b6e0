#include "runtime/observe/observe.hpp"

#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/observe/dump.hpp"
#include "runtime/observe/plan_history.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/environment.hpp"

namespace kiln::detail::runtime {
namespace {

void log_planning(const DeviceState& device, const ir::Graph& graph,
                  const passes::CompileOptions& options) {
  write_log(fmt::format("planning {} operations for {}: {}", graph.size(), device.info.id,
                        why_planned(device, graph, options)));
  const auto show = [&](Verbosity level, Stage stage, std::string_view title) {
    if (logs(level)) log(level, "{}\n{}", title, dump(stage, graph, device.info.target, options));
  };
  show(Verbosity::graphs, Stage::graph, "the graph");
  show(Verbosity::plans, Stage::fused, "its kernels");
  show(Verbosity::graphs, Stage::loops, "their loops");
  show(Verbosity::graphs, Stage::kernel, "their IR");
  show(Verbosity::sources, Stage::source, "their source");
}

}  // namespace

ObservedPlanning::ObservedPlanning(DeviceState& device, const ir::Graph& graph,
                                   passes::CompileOptions options)
    : options_(std::move(options)) {
  if (logs(Verbosity::events)) log_planning(device, graph, options_);
  start_ = pass_start_ = trace::now();
  if (!trace::enabled()) return;
  options_.observer = [this](std::string_view pass, const ir::Graph& result) {
    trace::add({"pass", std::string(pass), Json::object({{"nodes", result.size()}})}, pass_start_);
    pass_start_ = trace::now();
  };
}

ObservedPlanning::~ObservedPlanning() {
  tally.planning_seconds += (trace::now() - start_) / 1e6;
  trace::add({"plan", "plan"}, start_);
}

}  // namespace kiln::detail::runtime
