#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Replaces each short sort of which only a few positions are read with element-wise operations.
ir::Graph expand_sorting_networks(const ir::Graph& graph);

}  // namespace kiln::detail::passes
