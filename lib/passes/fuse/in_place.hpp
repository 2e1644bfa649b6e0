#pragma once

#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// Whether the nest gives the same result if its buffer `output` is the memory of the node `input`.
bool can_overwrite(const Nest& nest, BufferId output, ir::NodeId input);

/// The traffic of copying the targets of those updates that the nest cannot make in place.
double bytes_copied_for_updates(const ir::Graph& graph, const Nest& nest);

}  // namespace kiln::detail::passes
