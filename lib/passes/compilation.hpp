#pragma once

#include <vector>

#include "passes/buffers/compilation.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::passes {

/// The graph passes of `compile`, those that depend on the target too.
ir::Graph prepare(const ir::Graph& graph, const ir::Target& target, const CompileOptions& options);

/// What `compile` does, with nothing thrown away.
Compilation compile_in_stages(const ir::Graph& graph, const ir::Target& target,
                              const CompileOptions& options);

/// A cluster's members, and the free nodes that are computed with them, ascending.
std::vector<ir::NodeId> nodes_in(const ir::Graph& graph, const Cluster& cluster);

}  // namespace kiln::detail::passes
