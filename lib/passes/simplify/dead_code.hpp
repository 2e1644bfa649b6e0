#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Removes the nodes that no output needs, in regions too. Other passes leave theirs behind.
ir::Graph remove_dead_code(const ir::Graph& graph);

}  // namespace kiln::detail::passes
