#pragma once

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Writes each `Matmul` and `Conv` of an optimised graph as a sum over the product of two views.
/// What comes before and after it then fuses as with any other reduction.
ir::Graph expand_products(ir::Graph graph, const ir::Target& target);

}  // namespace kiln::detail::passes
