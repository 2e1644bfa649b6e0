#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Removes arithmetic that changes no bit, such as `x * 1`, and weakens some that does. A rule
/// never drops an operand other than a constant, since that could hide an index error.
ir::Graph simplify_algebra(const ir::Graph& graph);

}  // namespace kiln::detail::passes
