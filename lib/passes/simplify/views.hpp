#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Removes views that change nothing, and merges a view with one of the same kind under it.
ir::Graph simplify_views(const ir::Graph& graph);

}  // namespace kiln::detail::passes
