#include "passes/generate/generate.hpp"

#include <algorithm>

#include "passes/loops/verify.hpp"
#include "passes/lower/lower.hpp"
#include "passes/nest/terms.hpp"
#include "passes/schedule/search.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

void add_launches(const Candidate& candidate, const ir::Target& target,
                  const ScheduleOptions& options, GeneratedKernels& kernels) {
  const auto& [schedule, estimate] = candidate;
  verify_after("schedule", [&] { verify(candidate.schedule.loops, target); });
  kernels.buffers = schedule.loops.nest->buffers;
  kernels.nanoseconds += estimate.nanoseconds() - estimate.launching_ns;
  std::vector<ir::Launch> launches = lower(schedule.loops, target, schedule.label);
  if (options.prints_loops)
    launches.front().loops = "# estimated " + to_string(estimate) + '\n' + print(schedule);
  for (ir::Launch& launch : launches) {
    launch.schedule = summarize(schedule);
    launch.bytes = estimate.bytes() / static_cast<double>(launches.size());
    launch.operations = estimate.operations / static_cast<double>(launches.size());
    for (const auto& [var, limit] : schedule.loops.nest->limits) {
      // In a loop's kernel the others change from turn to turn.
      const ir::Var turn = schedule.loops.nest->turn;
      if ((turn == no_var || var == turn) &&
          std::ranges::count(launch.extents, limit.scalar, &ir::DynamicExtent::index) == 0)
        launch.extents.push_back({schedule.loops.extent(var) / limit.factor, limit.scalar});
    }
    kernels.launches.push_back(std::move(launch));
  }
}

GeneratedKernels kernels_of(const Candidate& candidate, const ir::Target& target,
                            const ScheduleOptions& options) {
  GeneratedKernels kernels;
  add_launches(candidate, target, options, kernels);
  if (auto rest = finishing_nest(candidate.schedule.loops))
    add_launches(rank_schedules(std::move(*rest), target, false).front(), target, options, kernels);
  return kernels;
}

ir::Program as_program(const GeneratedKernels& kernels) {
  ir::Program program;
  std::uint32_t inputs = 0;
  for (const Buffer& buffer : kernels.buffers) {
    program.buffers.push_back({.bytes = buffer.bytes(), .zeroed = buffer.zeroed});
    if (buffer.role != Buffer::Role::scratch) program.buffers.back().input = inputs++;
  }
  for (const ir::Launch& launch : kernels.launches) program.steps.push_back({launch});
  return program;
}

bool surely_ends(const Nest& nest) {
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind == Term::Kind::loop || (nest[id].var != no_var && has_region(nest[id])))
      return false;  // a user's combiner may hold one too
  }
  return true;
}

}  // namespace

GeneratedKernels generate_kernels(Nest nest, const ir::Target& target,
                                  const ScheduleOptions& options) {
  return generate_kernels(rank_schedules(std::move(nest), target), target, options);
}

GeneratedKernels generate_kernels(const std::vector<Candidate>& ranked, const ir::Target& target,
                                  const ScheduleOptions& options) {
  const bool ends = surely_ends(*ranked.front().schedule.loops.nest);
  if (!options.tuner || ranked.size() == 1) return kernels_of(ranked.front(), target, options);

  std::vector<GeneratedKernels> all;
  std::vector<Contender> contenders;
  for (const Candidate& it : std::span(ranked).first(std::min(ranked.size(), options.contenders))) {
    all.push_back(kernels_of(it, target, options));
    contenders.push_back(
        {as_program(all.back()), summarize(it.schedule), it.estimate.nanoseconds(), ends});
  }
  return std::move(all.at(options.tuner(contenders)));
}

}  // namespace kiln::detail::passes
