#pragma once

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Rewrites the readers of each large product with a short sum so that the fuser need not store it.
ir::Graph chain_products(ir::Graph graph, const ir::Target& target);

}  // namespace kiln::detail::passes
