#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Merges nodes that do the same to the same operands. Scalars stay apart even if their values are
/// equal, because the plan is reused for other values.
ir::Graph merge_common_nodes(const ir::Graph& graph);

}  // namespace kiln::detail::passes
