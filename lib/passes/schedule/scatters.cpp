// Schedules for scatters whose positions may repeat. Where many values go into small targets, each
// group walks a long run of them, so that its private copies are filled and merged seldom. Where
// whole rows are scattered, different columns never meet, so each group takes a band of columns
// from every row, and adds them in the order in which one thread would.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/loops/private_copies.hpp"
#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

/// Enough groups that the last wave of them is a small part of the time.
constexpr std::int64_t gpu_groups_per_processor = 12, cpu_groups_per_processor = 4;
/// Memory is slow to give shorter pieces of its rows.
constexpr std::int64_t least_band_bytes = 512;

/// The targets of colliding stores that are worth copies, as far as there is room. None, if
/// one that is left over needs the nest to run in one thread.
std::vector<BufferId> buffers_to_privatize(const Nest& nest, const ir::Target& target) {
  std::vector<BufferId> chosen;
  std::int64_t room = private_copy_room(target);
  for (const Store& store : nest.stores) {
    if (!store.collides) continue;
    const Buffer& buffer = nest.buffers[store.buffer];
    const std::int64_t bytes = private_copy_size(buffer.count) * size_of(buffer.dtype);
    if (store.in_order || !can_privatize(buffer.dtype, buffer.count, target) || bytes > room ||
        nest.row_count() < least_values_to_privatize(buffer.count)) {
      const bool has_atomics =
          size_of(buffer.dtype) == 4 || (size_of(buffer.dtype) == 8 && target.wide_atomics);
      if (!target.is_gpu() || store.in_order || !has_atomics) return {};
      continue;
    }
    chosen.push_back(store.buffer);
    room -= bytes;
  }
  return chosen;
}

Cuts tile_for(const SchedulingContext& at) {
  const Profile& profile = at.profile;
  if (!at.target.is_gpu()) return {lanes(at.target.simd ? cpu::lanes_for(profile, at.target) : 1)};
  const int strip = gpu::strip_along(at, at.minor.var, profile.row_size);
  return {lanes(strip), threads(gpu::group_of(at.target, 512)),
          unrolled(gpu::repeats_for(profile, 32, strip, profile.row_size))};
}

}  // namespace

bool propose_histogram(Proposals& proposals) {
  const ir::Target& target = proposals.target();
  const std::vector<BufferId> buffers = buffers_to_privatize(proposals.nest(), target);
  if (buffers.empty() || proposals.profile().reductions > 0 || !proposals.nest().limits.empty())
    return false;

  const SchedulingContext& at = proposals.fused(INT64_MAX);
  const std::int64_t groups =
      target.processors * (target.is_gpu() ? gpu_groups_per_processor : cpu_groups_per_processor);
  std::int64_t span = ceil_div(at.extent(at.minor), groups);
  for (const BufferId id : buffers)
    span = std::max(span, least_values_to_privatize(proposals.nest().buffers[id].count));

  Tiler tiler(at, "histogram");
  tiler.tile(at.minor, tile_for(at));
  tiler.distribute({{at.minor, span}, {at.major}, {at.batch}});
  for (const BufferId id : buffers) tiler.apply(transform::Privatize{id});
  proposals.add(tiler.finish());
  return true;
}

void propose_row_scatter(Proposals& proposals) {
  const Nest& nest = proposals.nest();
  if (nest.rows.empty() || !nest.limits.empty() || proposals.profile().reductions > 0 ||
      std::ranges::any_of(nest.stores, [&](const Store& store) {
        return nest.collides_along(store, nest.rows.back());
      })) {
    return;
  }
  const SchedulingContext& at =
      proposals.fused({{{}, {nest.rows.begin(), nest.rows.end() - 1}, {nest.rows.back()}}});
  const std::int64_t width = at.extent(at.minor);
  Tiler tiler(at, "bands");
  // The positions are the same along a row, so only the values fill vectors.
  const int vector = at.target.vector_bytes / std::max(4, at.profile.widest_access);
  tiler.tile(at.minor, {lanes(power_of_two_for(width, vector)),
                        unrolled(cpu::vectors_for(width, vector, at.profile.row_size, 4))});
  const std::int64_t band = std::max<std::int64_t>(least_band_bytes / at.profile.widest_access,
                                                   ceil_div(width, at.target.processors));
  tiler.distribute({{at.minor, band}});
  proposals.add(tiler.finish());
}

}  // namespace kiln::detail::passes
