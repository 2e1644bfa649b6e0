#include "runtime/observe/observe.hpp"

#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/observe/dump.hpp"
#include "runtime/observe/plan_history.hpp"
#include "runtime/observe/steps.hpp"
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

Action logged(Action action, const StepSummary& step, const DeviceState& device) {
  return [action = std::move(action),
          line = fmt::format("launch {} on {}: {}", step.name, device.info.id, details_of(step))](
             Arguments arguments) {
    write_log(line);
    action(arguments);
  };
}

Action traced(Action action, const StepSummary& step, DeviceState& device) {
  const trace::Subject subject{step.kind, step.name,
                               Json::object({{"device", device.info.id},
                                             {"schedule", step.schedule},
                                             {"groups", step.groups},
                                             {"bytes", step.bytes},
                                             {"operations", step.operations}})};
  return [action = std::move(action), subject, &device](Arguments arguments) {
    std::optional<trace::DeviceSpan> span;
    if (trace::enabled()) span.emplace(device, subject);  // a forked child inherits plans
    action(arguments);
  };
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

void observe_steps(const ir::Program& program, Plan& plan) {
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    Action& action = plan.steps[i].action;
    if (!action) continue;
    const StepSummary step = summarize(program.steps[i], program);
    plan.bytes_moved += step.bytes;
    if (trace::enabled()) action = traced(std::move(action), step, *plan.device);
    if (logs(Verbosity::events)) action = logged(std::move(action), step, *plan.device);
  }
}

ObservedTransfer::ObservedTransfer(DeviceState& device, std::string_view direction,
                                   std::int64_t bytes) {
  if (!device.is_host()) {
    log(Verbosity::events, "{} of {} bytes on {}", direction, bytes, device.info.id);
  }
  if (!trace::enabled()) return;
  span_.emplace(device,
                trace::Subject{"transfer", std::string(direction),
                               Json::object({{"device", device.info.id}, {"bytes", bytes}})});
}

}  // namespace kiln::detail::runtime
