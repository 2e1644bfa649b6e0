// A float accumulator that takes millions of steps ends up adding small numbers to a large one.
// Two levels of accumulators keep each to about a thousand steps:
//
//   serial k by tile:                 serial k by block:
//     accumulate          becomes       serial k by tile:
//                                         accumulate
//                                       flush

#include "ir/support.hpp"
#include "passes/nest/states.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {
namespace {

bool gathers_rounding_error(const Term& term) {
  const ir::Combiner combiner = combiner_of(term);
  return term.kind == Term::Kind::reduce && is_float(term.dtype) &&
         (combiner == ir::Combiner::sum || combiner == ir::Combiner::deviation ||
          combiner == ir::Combiner::custom);
}

}  // namespace

void apply(const BlockSums& block, LoopNest& loops) {
  edit_reductions(loops, block.axis, [&](Reduction& reduction, std::int64_t range) {
    const For& outer = *reduction.body.front().as<For>();
    std::int64_t accumulators = reduction.interleave;
    for_each<For>(reduction.body, [&](const For& loop) {
      const bool has_own = loop.kind == LoopKind::thread || loop.kind == LoopKind::lane;
      if (loop.axis == reduction.axis && has_own) accumulators *= loop.count;
    });
    const std::int64_t length = round_up(BlockSums::steps * accumulators, outer.step);
    if (outer.kind != LoopKind::serial || range <= 2 * length) return;

    Flush flush;
    for (const Accumulator& accumulator : reduction.accumulators) {
      if (gathers_rounding_error((*loops.nest)[accumulator.term]))
        flush.terms.push_back(accumulator.term);
    }
    if (flush.terms.empty()) return;
    reduction.body.emplace_back(std::move(flush));
    enclose(reduction.body, {.axis = reduction.axis, .step = length});
  });
}

}  // namespace kiln::detail::passes::transform
