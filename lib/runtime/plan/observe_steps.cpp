#include "runtime/plan/observe_steps.hpp"

#include <optional>
#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/environment.hpp"

namespace kiln::detail::runtime {
namespace {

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

void observe_steps(const ir::Program& program, Plan& plan) {
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    Action& action = plan.steps[i].action;
    if (!action) continue;
    const StepSummary step = summarize(program.steps[i], program);
    plan.steps[i].bytes_moved = step.bytes;
    if (trace::enabled()) action = traced(std::move(action), step, *plan.device);
    if (logs(Verbosity::events)) action = logged(std::move(action), step, *plan.device);
  }
}

}  // namespace kiln::detail::runtime
