#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// Throws `InternalError`, with the faulty node's text, unless the graph is valid.
void verify(const Graph& graph);

}  // namespace kiln::detail::ir
