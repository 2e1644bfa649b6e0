#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// For each node, whether an output depends on it.
inline std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (const NodeId output : graph.outputs) live[output] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }
  return live;
}

}  // namespace kiln::detail::ir
