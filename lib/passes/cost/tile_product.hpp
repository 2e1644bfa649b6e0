#pragma once

#include "passes/cost/loop_stack.hpp"
#include "passes/cost/work.hpp"

namespace kiln::detail::passes {

/// Adds what a `TileProduct` inside these loops does.
void count_work(const TileProduct& product, const Nest& nest, const LoopStack& loops,
                const ir::Target& target, Work& work);

}  // namespace kiln::detail::passes
