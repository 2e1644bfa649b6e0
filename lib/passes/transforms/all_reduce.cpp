// A softmax walks its row three times. If the row is too long for one group's registers, each walk
// reads it from memory again. Here several groups hold the row between them, and each reduction
// ends with an exchange of their totals, so that the row is read once.
//
// The groups of a row take consecutive tickets. Those of the earliest unfinished row therefore all
// get to run, as long as the device has room for that many at once.

#include "ir/support.hpp"
#include "passes/transforms/chunks.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const AllReduce& share, LoopNest& loops) {
  Block& kernel = loops.kernels.front();
  For tiles;
  for (Reduction* reduction : row_reductions(kernel)) tiles = take_outer_loop(*reduction);
  if (tiles.axis != share.axis) fail("the reductions of a row are not all over the named axis");
  Chunks chunks(loops, std::move(tiles), true);
  for (Reduction* reduction : row_reductions(kernel)) {
    for (Accumulator& accumulator : reduction->accumulators) {
      if ((*loops.nest)[accumulator.term].kind == Term::Kind::scan) fail("a scan is all-reduced");
      accumulator.status = chunks.status_buffer(accumulator.term, 1);
    }
  }
}

}  // namespace kiln::detail::passes::transform
