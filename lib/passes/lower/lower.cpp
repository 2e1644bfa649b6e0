#include "passes/lower/lower.hpp"

#include "passes/lower/kernel_writer.hpp"
#include "passes/schedule/estimate.hpp"

namespace kiln::detail::passes {
namespace {

void add_launches(const ScheduledNest& scheduled, const Split& split, const ir::Target& target,
                  std::vector<ir::Launch>& launches) {
  const Estimate cost = estimate(scheduled, target);
  for (int stage = 0; stage <= split.last_stage; ++stage) {
    ir::Launch launch = KernelWriter(scheduled, split, stage, target).write();
    launch.schedule = to_string(scheduled.schedule);
    launch.bytes = cost.bytes();
    launch.operations = cost.operations;
    launches.push_back(std::move(launch));
  }
}

}  // namespace

LoweredNest lower_nest(Nest nest, const ir::Target& target) {
  ScheduledNest scheduled = schedule_nest(std::move(nest), target);
  const Split split = plan_split(scheduled);
  LoweredNest result{scheduled.nest.buffers};
  add_launches(scheduled, split, target, result.launches);
  if (auto rest = finishing_nest(scheduled.nest, split)) {
    add_launches(schedule_nest(std::move(*rest), target, false), {}, target, result.launches);
  }
  return result;
}

}  // namespace kiln::detail::passes
