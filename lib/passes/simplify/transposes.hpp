#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Cancels a transpose with its inverses, across the maps and shifts between them.
ir::Graph cancel_transposes(const ir::Graph& graph);

}  // namespace kiln::detail::passes
