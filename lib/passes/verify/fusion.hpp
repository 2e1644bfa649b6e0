#pragma once

#include "passes/fuse/fuse.hpp"

namespace kiln::detail::passes {

/// Throws `InternalError` unless the clusters, run in order, compute the graph's outputs: each
/// reads only what is in memory by then, each value is stored once, and a reduction or a scan whose
/// order is free is computed once.
void verify_fusion(const ir::Graph& graph, const Fusion& fusion);

}  // namespace kiln::detail::passes
