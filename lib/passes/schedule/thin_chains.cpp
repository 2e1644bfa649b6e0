// Two products of a matrix with a vector, as in (A x)' A. Each row is wanted for its own sum, and
// then again times that sum. So a group takes a few whole rows at a time through both, while they
// are in its registers or its cache, and groups share out the rows.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::int64_t least_length = 128;

void for_core(Proposals& proposals, const SchedulingContext& at) {
  const Axis lines{at.profile.outer.var, 1};
  const int vector = cpu::lanes_for(at.profile, at.target);
  Tiler tiler(at, "thin");
  tiler.tile(at.minor, {lanes(vector)});
  tiler.tile_reductions(2, {lanes(vector), unrolled(2)}, {.steps = 4});
  // The rows in hand must be one tile, whose sums are remembered across the columns.
  tiler.handle_tail(lines, Tail::mask);
  tiler.apply(transform::Interleave{{at.profile.inner.var, 2}, 2});
  tiler.distribute({{at.minor, at.extent(at.minor)}, {at.major}, {at.batch}});
  tiler.split_reduction(round_up(ceil_div(at.extent(lines), at.target.processors), 64));
  tiler.apply(transform::HoistReduction{lines.var});
  tiler.apply(transform::LiftReduction{{at.profile.inner.var, 2}, at.minor.var});
  proposals.add(tiler.finish());
}

void for_group(Proposals& proposals, const SchedulingContext& at, int group) {
  const Profile& profile = at.profile;
  const std::int64_t width = std::max(at.extent(at.minor), profile.inner.extent);
  const int strip = at.target.vector_bytes / profile.widest_access;
  const auto copies = static_cast<int>(ceil_div(width, std::int64_t{strip} * group));
  // The sums and the vector take as many registers as a row does.
  const int words = copies * strip * std::max(4, profile.widest_value) / 4;
  const int room = std::min(at.target.registers / group, 160) * 3 / 4;
  if (group > at.target.max_group_size || 2 * width < std::int64_t{strip} * group ||
      3 * words > room)
    return;

  const Cuts row{lanes(strip), threads(group, 0), unrolled(copies)};
  const Axis lines{profile.outer.var, 1};
  Tiler tiler(at, "thin");
  tiler.tile(at.minor, row);
  tiler.apply(transform::Bind{{at.minor, elements_in(row)}, LoopKind::unrolled});
  tiler.tile_reductions(2, row, {.steps = copies_within(room - (2 * words), words, 4)});
  tiler.distribute({{at.major}, {at.batch}});
  const std::int64_t groups = std::int64_t{at.target.processors} * std::max(1, 512 / group);
  tiler.apply(transform::SplitReduction{
      lines.var, std::clamp<std::int64_t>(at.extent(lines) / 16, 1, groups)});
  tiler.apply(transform::LiftReduction{{profile.inner.var, 2}, at.minor.var});
  proposals.add(tiler.finish());
}

}  // namespace

void propose_thin_chains(Proposals& proposals, const ProductForm& form) {
  const Nest& nest = proposals.nest();
  const auto is_long = [&](ir::Var axis) { return nest.indices.extent(axis) >= least_length; };
  if (form.inner.empty() || is_softmax(nest[form.sums[0].term]) || !nest.limits.empty() ||
      proposals.profile().reduction_axes.size() != 2 || !is_long(form.axis) ||
      !is_long(proposals.profile().inner.var) || nest.points(form.right_rows) < least_length) {
    return;
  }
  RowGroups groups;
  for (const ir::Var row : nest.rows)
    groups[(form.right_rows & ir::bit(row)) != 0 ? 2 : 1].push_back(row);
  const SchedulingContext& at = proposals.fused(groups);
  if (!at.may_split) return;
  if (!at.target.is_gpu()) return for_core(proposals, at);
  for (const int group : {128, 256, 512, 1024}) for_group(proposals, at, group);
}

}  // namespace kiln::detail::passes
