#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::detail::runtime {

/// Records a valid graph's operations on the given inputs, by number, and gives its outputs, which
/// are still to be computed. Throws `ValueError` if an input is missing or has another type, or if
/// there is an `External`, whose definition a graph does not hold.
std::vector<Handle> import_graph(const ir::Graph& graph, std::span<const Handle> inputs);

}  // namespace kiln::detail::runtime
