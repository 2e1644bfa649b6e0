#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Rewrites every use of a tensor that has no elements, so that no loop nest has an extent of zero.
/// An empty tensor itself becomes a broadcast zero.
ir::Graph remove_empties(const ir::Graph& graph);

}  // namespace kiln::detail::passes
