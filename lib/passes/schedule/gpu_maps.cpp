// Schedules for element-wise work on a GPU, which is a matter of wide, coalesced accesses and of
// having enough of them in flight.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

using namespace gpu;

int strip_for_rows(const SchedulingContext& at) {
  return at.extent(at.minor) >= 16 ? strip_along(at, at.minor.var, at.profile.row_size) : 1;
}

/// Where atomics have no vectors, a warp's fall in one cache line only if neighbouring threads take
/// neighbouring elements.
bool scatters_rows_singly(const Nest& nest, const ir::Target& target) {
  return !nest.rows.empty() && std::ranges::any_of(nest.stores, [&](const Store& store) {
    const bool has_vectors = store.mode == ir::op::ScatterMode::add &&
                             target.adds_vectors_of(nest.buffers[store.buffer].dtype) &&
                             nest.indices.extent(nest.rows.back()) % 4 == 0;
    return store.collides && !nest.collides_along(store, nest.rows.back()) && !has_vectors;
  });
}

/// The elements as one line.
Schedule flat(const SchedulingContext& at, int strip) {
  const Profile& profile = at.profile;
  const bool is_large = profile.rows >= 4 * capacity(at.target) && !profile.has_loop;
  Tiler tiler = start(at, "flat");
  tiler.tile(at.minor,
             {lanes(strip), threads(group_of(at.target, 256)),
              unrolled(is_large ? repeats_for(profile, 32, strip, profile.row_size) : 1)});
  tiler.distribute({{at.minor}, {at.major}, {at.batch}});
  return tiler.finish();
}

/// A thread's rows share a stencil's loads, in registers or in the first cache, and what is
/// broadcast over them. Such tiles balance better when they are small.
Schedule planar(const SchedulingContext& at, int most_rows) {
  const int strip = strip_for_rows(at);
  const int group = group_of(at.target, 128);
  const int across = std::min(group, 32);
  const int rows = copies_within(nest_budget, strip * at.profile.row_size, most_rows);
  Tiler tiler = start(at, "flat");
  tiler.tile(at.minor, {lanes(strip), threads(across)});
  tiler.tile(at.major, {unrolled(rows), threads(group / across)});
  tiler.distribute({{at.minor}, {at.major}, {at.batch}});
  return tiler.finish();
}

/// Each thread moves a small square, so both directions use whole sectors with no shared memory.
Schedule transposed(const SchedulingContext& at) {
  const Profile& profile = at.profile;
  const std::int64_t height = at.extent(at.major);
  const int group = group_of(at.target, 128);
  const int vector = at.target.vector_bytes / profile.widest_access;
  const int side = copies_within(nest_budget, 4 * profile.row_size, std::clamp(vector, 2, 4));
  const int strip = profile.is_aligned(at.minor.var, side) ? side : 1;
  const int rows = height < 8 ? static_cast<int>(height) : side;
  const int least_across = std::min(group, strip > 1 ? 8 : 32);
  const int down = power_of_two_for(ceil_div(height, rows), std::min(group / least_across, 16));
  Tiler tiler = start(at, "tiled");
  tiler.tile(at.minor, {lanes(strip), threads(group / down), unrolled(side / strip)});
  tiler.tile(at.major, {lanes(rows), threads(down)});
  // Tiles that share cache lines along the shorter side then run at the same time.
  if (height < at.extent(at.minor)) {
    tiler.distribute({{at.major}, {at.minor}, {at.batch}});
  } else {
    tiler.distribute({{at.minor}, {at.major}, {at.batch}});
  }
  return tiler.finish();
}

}  // namespace

void propose_gpu_maps(Proposals& proposals) {
  const SchedulingContext* crossed = proposals.fused_for_transpose();
  if (crossed != nullptr && crossed->extent(crossed->minor) >= 8 && !proposals.profile().has_loop)
    proposals.add(transposed(*crossed));
  const SchedulingContext& plain =
      proposals.fused(proposals.profile().is_stencil ? 128 : INT64_MAX);
  const bool is_plane = plain.extent(plain.major) > 1;
  const int strip = strip_for_rows(plain);
  proposals.add(
      is_plane
          ? planar(plain, strip > 1 ? 1 : 4)
          : flat(plain, scatters_rows_singly(proposals.nest(), proposals.target()) ? 1 : strip));
  if (proposals.axes().size() < 2 || proposals.profile().has_loop) return;
  const std::vector<AxisList>& axes = proposals.axes();
  if (proposals.profile().repeats_work(axes[axes.size() - 2].back(), axes.back().back()))
    proposals.add(planar(proposals.fused(128), 4));
  // Where the outer axes are fused, each of a thread's rows needs a division of its own.
  if (is_plane && axes.size() == 3 && plain.groups[2] == axes[2])
    proposals.add(planar(proposals.fused({{axes[0], axes[1], axes[2]}}), strip > 1 ? 1 : 4));
}

}  // namespace kiln::detail::passes
