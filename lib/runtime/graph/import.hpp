#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::detail::runtime {

/// Records a valid graph's operations on the given inputs, by number, and gives its outputs, which
/// are still to be computed. Throws `ValueError` if an input is missing or has another type, or if
/// an `External` has no definition, as one that was read from text has not.
std::vector<Handle> import_graph(const ir::Graph& graph, std::span<const Handle> inputs);

}  // namespace kiln::detail::runtime
