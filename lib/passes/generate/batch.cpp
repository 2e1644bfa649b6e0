#include "passes/generate/batch.hpp"

#include <algorithm>

#include "ir/kernel/opcodes.hpp"
#include "ir/support.hpp"
#include "passes/fuse/batches.hpp"
#include "passes/schedule/search.hpp"

namespace kiln::detail::passes {
namespace {

/// The elements of one group.
std::int64_t span_of_a_group(const LoopNest& loops) {
  std::int64_t span = 0;
  for_each<For>(loops.kernels.front(), [&](const For& loop) {
    if (loop.kind == LoopKind::grid && loops.nest->limits.contains(loop.axis)) span = loop.step;
  });
  if (span == 0) fail("the loop of a batch is not on the grid");
  return span;
}

int most_instances(const kernel::Kernel& kernel, const ir::Target& target) {
  if (target.argument_tables) return kernel::any_number;
  // Each list of arguments starts on a pointer's boundary.
  std::int64_t bytes = 8 * static_cast<std::int64_t>(kernel::global_array_count(kernel));
  for (const DType parameter : kernel.parameters)
    bytes = round_up(bytes, size_of(parameter)) + size_of(parameter);
  bytes = round_up(bytes + size_of(DType::i32), 8);
  return static_cast<int>(std::clamp<std::int64_t>(target.argument_bytes / bytes, 2, 64));
}

}  // namespace

std::vector<ir::Launch> generate_batch(Nest nest, std::span<const Instance> instances,
                                       const ir::Target& target, bool prints_loops) {
  const std::vector<std::uint32_t> scalars = scalars_of(nest);
  const auto bound = static_cast<double>(nest.row_count());
  const std::vector<Candidate> ranked = rank_schedules(std::move(nest), target);
  const std::int64_t span = span_of_a_group(ranked.front().schedule.loops);
  const ir::Launch alone =
      generate_kernels(ranked, target, {.prints_loops = prints_loops}).launches.front();
  const auto kernel = std::make_shared<kernel::Kernel>(*alone.kernel);
  kernel->name += "_batch";
  kernel->instances = most_instances(*kernel, target);

  std::vector<ir::Launch> launches;
  for (const Instance& instance : instances) {
    if (launches.empty() || std::ssize(launches.back().first_groups) == kernel->instances)
      launches.push_back(
          {.kernel = kernel, .groups = 0, .schedule = alone.schedule, .loops = alone.loops});
    ir::Launch& launch = launches.back();
    launch.first_groups.push_back(launch.groups);
    launch.groups += ceil_div(instance.size, span);
    launch.bytes += alone.bytes * static_cast<double>(instance.size) / bound;
    launch.operations += alone.operations * static_cast<double>(instance.size) / bound;
    for (const BufferId id : alone.buffers) launch.buffers.push_back(instance.buffers[id]);
    for (auto parameter : alone.parameters) {
      auto* scalar = std::get_if<ir::ScalarArgument>(&parameter);
      if (scalar != nullptr && scalar->index == instance_size) {
        parameter = ir::Literal::integer(DType::i64, instance.size);
      } else if (scalar != nullptr) {
        scalar->index =
            instance.scalars[std::ranges::find(scalars, scalar->index) - scalars.begin()];
      }
      launch.parameters.push_back(parameter);
    }
  }
  for (ir::Launch& launch : launches)
    launch.schedule += fmt::format(", for {} tensors", launch.first_groups.size());
  return launches;
}

}  // namespace kiln::detail::passes
