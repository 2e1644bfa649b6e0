#pragma once

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Rewrites the large scatters that atomics cannot do, and that one GPU thread would otherwise make
/// one by one: assignments whose positions may repeat, deterministic float additions, and elements
/// narrower than 32 bits.
ir::Graph parallelize_scatters(ir::Graph graph, const ir::Target& target);

}  // namespace kiln::detail::passes
