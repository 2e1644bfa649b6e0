#pragma once

#include <functional>

#include "passes/transforms/transforms.hpp"

// How transforms find their place in a tree. Each throws `InternalError` if there is none.

namespace kiln::detail::passes::transform {

/// Calls `edit` on each loop of that name, with the most elements that the loop covers.
void edit_loops(LoopNest& loops, const LoopName& name,
                const std::function<void(Statement& loop, std::int64_t range)>& edit);

/// Calls `edit` on each `Reduction` over the axis, with the most elements that it covers.
void edit_reductions(LoopNest& loops, Axis axis,
                     const std::function<void(Reduction& reduction, std::int64_t range)>& edit);

/// The reductions that are directly inside a kernel's rows, in order.
std::vector<Reduction*> row_reductions(Block& kernel);

/// What one group runs: the block inside a kernel's grid loops.
Block& inside_grid(Block& kernel);

/// Puts a loop around a block.
void enclose(Block& block, For loop);

}  // namespace kiln::detail::passes::transform
