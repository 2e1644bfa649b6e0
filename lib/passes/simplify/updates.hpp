#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Bypasses each update of which nothing is needed but the values that it assigns.
ir::Graph bypass_updates(const ir::Graph& graph);

}  // namespace kiln::detail::passes
