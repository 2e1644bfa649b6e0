#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Replaces each sort of long rows of which only the first few elements are read with reductions,
/// gathers and short sorts. The graph must be optimised, and so is the result.
ir::Graph prune_sorts(ir::Graph graph);

}  // namespace kiln::detail::passes
