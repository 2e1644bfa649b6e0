// Reduce-then-scan reads its input twice. Where a group may wait for one that started before it, a
// scan needs one launch and one read: each group scans a tile, publishes its total, and adds the
// totals of the tiles before its own.

#include "passes/loops/dead_code.hpp"
#include "passes/loops/tile_status.hpp"
#include "passes/transforms/chunks.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const ChainScan& chain, LoopNest& loops) {
  Block& kernel = loops.kernels.front();
  Chunks chunks(loops, take_outer_loop(*row_reductions(kernel).front()), false);
  chunks.leave_results_to_finishing_nest();

  int threads = 1;
  for_each<For>(kernel, [&](const For& loop) {
    if (loop.axis == chain.axis && loop.kind == LoopKind::thread)
      threads *= static_cast<int>(loop.count);
  });
  const StatusTree tree(chunks.count(), threads);
  for (Accumulator& accumulator : row_reductions(kernel).front()->accumulators) {
    if ((*loops.nest)[accumulator.term].kind == Term::Kind::scan)
      accumulator.status = chunks.status_buffer(accumulator.term, tree.levels);
  }
  remove_dead_statements(*loops.nest, kernel);
}

}  // namespace kiln::detail::passes::transform
