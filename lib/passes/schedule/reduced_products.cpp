// A product whose rows are at once reduced, as a table of distances is to find the nearest, need
// never be stored. Its sums are then a reduction inside another. The register tile is that of any
// product, but one of its sides is the steps of the outer reduction.

#include <algorithm>

#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

/// The row axes of the side that is kept: those that only one factor changes with, while the outer
/// reduction walks only the other. None if the nest is not such a product.
ir::VarSet kept_side(const Nest& nest, const Profile& profile) {
  if (profile.reductions != 1 || profile.scans > 0 || profile.in_order || profile.has_loop)
    return 0;
  const ir::VarSet outer = ir::bit(profile.outer.var);
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& sum = nest[id];
    if (sum.feed != Term::Feed::factors || sum.var != profile.inner.var) continue;
    ir::VarSet kept = nest.vars(sum.operands[0]);
    ir::VarSet walked = nest.vars(sum.operands[1]);
    if ((kept & outer) != 0) std::swap(kept, walked);
    if ((kept & outer) == 0 && (walked & outer) != 0) return kept & ~walked & nest.row_vars();
  }
  return 0;
}

/// Vectors of rows, each times one element of the other factor for every step.
void propose_for_cpu(Proposals& proposals, const SchedulingContext& at) {
  const std::int64_t width = at.extent(at.minor);
  const int vector = cpu::lanes_for(at.profile, at.target);
  const int vectors = power_of_two_for(ceil_div(width, vector), product_vectors(at.target));
  Tiler tiler(at, "product");
  tiler.tile(at.minor, {lanes(power_of_two_for(width, vector)), unrolled(vectors)});
  tiler.tile_reductions(1, {unrolled(4)}, {});
  tiler.handle_tail(at.minor, Tail::shift);
  cpu::distribute_rows(tiler, at, cpu::group_elements / at.profile.outer.extent);
  proposals.add(tiler.finish());
}

/// The threads of a warp have different rows, and so all read the same element of the other factor.
void propose_for_gpu(Proposals& proposals, const SchedulingContext& at) {
  const int bytes = std::max(4, at.profile.widest_value);
  const std::int64_t spare = at.profile.rows / (gpu::capacity(at.target) / 4);
  const int rows = power_of_two_for(spare, at.target.vector_bytes / bytes);
  const Cut group =
      threads(power_of_two_for(at.extent(at.minor) / rows, gpu::group_of(at.target, 128)));
  const bool in_vectors =
      at.extent(at.minor) % rows == 0 && at.profile.is_aligned(at.minor.var, rows);
  Tiler tiler(at, "product");
  tiler.tile(at.minor, in_vectors ? Cuts{lanes(rows), group} : Cuts{group, unrolled(rows)});
  tiler.tile_reductions(1, {unrolled(8)}, {.steps = 4});
  tiler.distribute({{at.minor}, {at.major}, {at.batch}});
  proposals.add(tiler.finish());
}

}  // namespace

void propose_reduced_products(Proposals& proposals) {
  const ir::VarSet kept = kept_side(proposals.nest(), proposals.profile());
  if (kept == 0) return;
  RowGroups groups;
  for (const AxisList& axis : collapse(proposals.nest(), proposals.nest().rows)) {
    // The last of the kept axes is the one along which its factor is packed.
    if ((kept & ir::bit(axis.back())) != 0) {
      groups[0].insert(groups[0].end(), groups[2].begin(), groups[2].end());
      groups[2] = axis;
    } else {
      groups[1].insert(groups[1].end(), axis.begin(), axis.end());
    }
  }
  const SchedulingContext& at = proposals.fused(groups);
  at.target.is_gpu() ? propose_for_gpu(proposals, at) : propose_for_cpu(proposals, at);
}

}  // namespace kiln::detail::passes
