#pragma once

#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// Whether the nest gives the same result if its buffer `output` is the memory of the node `input`.
bool can_overwrite(const ir::Graph& graph, const Nest& nest, BufferId output, ir::NodeId input);

}  // namespace kiln::detail::passes
