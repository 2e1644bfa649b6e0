#pragma once

#include <vector>

#include <span>
#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// For each node, whether one of these depends on it.
std::vector<bool> needed_nodes(const Graph& graph, std::span<const NodeId> wanted);

/// For each node, whether an output depends on it.
inline std::vector<bool> live_nodes(const Graph& graph) {
  return needed_nodes(graph, graph.outputs);
}

/// For each of a loop's operands, whether one result depends on it, through any number of turns.
std::vector<bool> operands_behind(const op::For& loop, std::size_t operands, std::size_t result);

}  // namespace kiln::detail::ir
