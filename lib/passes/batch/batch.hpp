#pragma once

#include <span>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Vectorises a function, as `vmap` does. Each of the `arguments`, of which there is at least one,
/// takes in turn the elements along the first axis of its node in `stacks`. The outputs become the
/// stacks of the values that they then have. The graph's own nodes keep their numbers.
ir::Graph batch(ir::Graph graph, std::span<const ir::NodeId> arguments,
                std::span<const ir::NodeId> stacks);

}  // namespace kiln::detail::passes
