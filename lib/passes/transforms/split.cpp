// Strip-mining, here by a factor of 8:
//
//   serial i < 100 (100 x 1)      becomes      serial i < 100 (13 x 8)
//                                                serial i (8 x 1)

#include "ir/support.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const Split& split, LoopNest& loops) {
  edit_loops(loops, split.loop, [&](Statement& statement, std::int64_t /*range*/) {
    For& loop = *statement.as<For>();
    if (loop.kind != LoopKind::serial) fail("only a serial loop can be split");
    enclose(loop.body, {.axis = loop.axis, .step = loop.step, .tail = loop.tail});
    loop.step *= split.factor;
  });
}

}  // namespace kiln::detail::passes::transform
