#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// By node, whether it is a *table* that need not be stored: a matrix product that is far larger
/// than its factors, or element-wise work on one, of which nothing is wanted but sums, maxima of
/// rows and products with narrow matrices.
std::vector<bool> find_tables(const ir::Graph& graph, const ir::Target& target);

}  // namespace kiln::detail::passes
