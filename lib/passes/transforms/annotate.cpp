// Transforms that change how a statement runs, and move nothing.

#include "ir/support.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const Bind& bind, LoopNest& loops) {
  edit_loops(loops, bind.loop, [&](Statement& statement, std::int64_t range) {
    For& loop = *statement.as<For>();
    if (loop.kind != LoopKind::serial) fail("a loop is bound twice");
    loop.kind = bind.kind;
    loop.dimension = bind.dimension;
    if (loop.tail == Tail::peel) loop.tail = Tail::mask;
    if (!loop.is_lockstep()) return;
    loop.count = ceil_div(range, loop.step);
    const For* inner = loop.body.size() == 1 ? loop.body.front().as<For>() : nullptr;
    if (loop.count == 1 && inner != nullptr && (inner->axis == loop.axis || range == 1))
      statement = Statement(std::move(loop.body.front()));
  });
}

void apply(const Reverse& reverse, LoopNest& loops) {
  edit_loops(loops, reverse.loop, [&](Statement& statement, std::int64_t /*range*/) {
    if (statement.as<For>()->kind != LoopKind::grid) fail("only a grid loop has no order");
    statement.as<For>()->backwards = true;
  });
}

void apply(const HandleTail& handle, LoopNest& loops) {
  edit_loops(loops, handle.loop, [&](Statement& statement, std::int64_t /*range*/) {
    statement.as<For>()->tail = handle.tail;
  });
}

void apply(const Interleave& interleave, LoopNest& loops) {
  edit_reductions(loops, interleave.axis, [&](Reduction& reduction, std::int64_t /*range*/) {
    reduction.interleave = interleave.copies;
  });
}

void apply(const LiftReduction& lift, LoopNest& loops) {
  edit_reductions(loops, lift.axis, [&](Reduction& reduction, std::int64_t /*range*/) {
    reduction.outside = lift.row;
  });
}

void apply(const Stream& stream, LoopNest& loops) { loops.streamed.push_back(stream.buffer); }

void apply(const AlignStores& align, LoopNest& loops) {
  edit_loops(loops, align.loop, [&](Statement& statement, std::int64_t /*range*/) {
    For& loop = *statement.as<For>();
    loop.tail = Tail::align;
    loop.aligned = loops.nest->stores.front().address;
  });
}

void apply(const Privatize& privatize, LoopNest& loops) {
  loops.privatized.push_back(privatize.buffer);
}

}  // namespace kiln::detail::passes::transform
