// Fusing axes replaces each old variable by a digit of the new one:
//
//   for i < 4: for j < 8: x[8 i + j] * y[j]      becomes      for n < 32: x[n] * y[n % 8]
//
// The index pool joins digits that belong together, so contiguous accesses need no division.

#include <ranges>

#include "ir/support.hpp"
#include "passes/loops/build.hpp"
#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes::transform {

void apply(const Fuse& fuse, LoopNest& loops) {
  ir::IndexPool pool = loops.nest->indices;
  std::map<ir::Var, ir::Index> bindings;
  std::vector<ir::Var> rows;
  std::map<ir::Var, Limit> limits = loops.nest->limits;
  for (const std::vector<ir::Var>& parts : fuse.axes) {
    std::int64_t extent = 1;
    for (const ir::Var part : parts) extent *= pool.extent(part);
    rows.push_back(pool.add_variable(extent));
    ir::Index rest = pool.variable(rows.back());
    for (const ir::Var part : std::views::reverse(parts)) {
      bindings[part] = pool.mod(rest, pool.extent(part));
      rest = pool.div(rest, pool.extent(part));
      const auto limit = limits.extract(part);
      if (limit.empty()) continue;
      if (part != parts.front()) fail("an axis that ends early is fused inside another");
      limits[rows.back()] = {limit.mapped().scalar,
                             limit.mapped().factor * (extent / pool.extent(part))};
    }
  }
  Nest fused = loops.nest->rewritten(std::move(pool), bindings);
  fused.rows = std::move(rows);
  fused.limits = std::move(limits);
  loops = build_loops(std::move(fused));
}

}  // namespace kiln::detail::passes::transform
