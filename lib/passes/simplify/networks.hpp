#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Marks the sorts that are to be networks inside other kernels.
ir::Graph choose_sorting_networks(const ir::Graph& graph);

}  // namespace kiln::detail::passes
