#pragma once

#include "passes/cost/loop_stack.hpp"
#include "passes/loops/interior.hpp"

namespace kiln::detail::passes {

/// What a load or a store costs, each time that a thread comes to its statement.
struct AccessCost {
  double instructions = 0;
  double lines = 0;  ///< that it touches in the first cache; on a GPU, for a whole warp
  double waste = 1;  ///< the bytes that memory moves for each that is wanted
};

/// `group` has the threads along each dimension, and `interior` is that of the loop body, if any.
AccessCost cost_of_access(const Nest& nest, BufferId buffer, ir::Index index, bool is_store,
                          const LoopStack& loops, const std::vector<int>& group,
                          const Interior* interior, const ir::Target& target);

/// The same for an array in a GPU's shared memory.
AccessCost cost_in_shared_memory(const Nest& nest, BufferId buffer, ir::Index index,
                                 const LoopStack& loops);

}  // namespace kiln::detail::passes
