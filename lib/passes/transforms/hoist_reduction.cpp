// Walking down a few columns of a wide matrix touches a new page at every step, which defeats a
// CPU's prefetcher. This interchanges the walk with the loop across the columns, and keeps the
// accumulators in scratch, which stays in cache, between one tile of lines and the next:
//
//   serial i:                         serial k by 8:
//     serial k by 8:      becomes       serial i:
//       accumulate                        reload, accumulate 8 lines, store

#include "passes/nest/states.hpp"
#include "passes/transforms/chunks.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const HoistReduction& hoist, LoopNest& loops) {
  Nest& nest = loops.edit();
  std::map<TermId, std::vector<BufferId>> carried;
  for (Block& kernel : loops.kernels) {
    const std::int64_t states = kernel.front().as<For>()->count * nest.row_count();
    Reduction& reduction = *row_reductions(kernel).front();
    for (Accumulator& accumulator : reduction.accumulators) {
      // A scan's totals are still needed by other chunks, so it cannot keep its state there.
      std::vector<BufferId>& buffers = carried[accumulator.term];
      if (nest[accumulator.term].kind == Term::Kind::reduce) buffers = accumulator.partial;
      if (buffers.empty()) buffers = add_buffers(nest, carry_types(nest[accumulator.term]), states);
      accumulator.carried = buffers;
    }
    const std::int64_t step = reduction.body.front().as<For>()->step;
    enclose(inside_grid(kernel), {.axis = hoist.axis, .step = step});
  }
}

}  // namespace kiln::detail::passes::transform
