// Dead code elimination. A pass that replaces a node does not look for the operands that it was the
// last to use. One walk backwards from the outputs marks the live nodes, and one forwards copies
// and renumbers them.

#include "passes/simplify/dead_code.hpp"

#include <algorithm>

#include "ir/liveness.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {

using namespace ir;

Graph remove_dead_code(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  Graph out{.extents = graph.extents};
  out.nodes.reserve(std::count(live.begin(), live.end(), true));
  std::vector<NodeId> moved(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    moved[id] = out.size();
    Node& node = out.nodes.emplace_back(graph[id]);
    for (NodeId& operand : node.operands) operand = moved[operand];
    rewrite_regions(node.operation, remove_dead_code);
  }
  for (const NodeId output : graph.outputs) out.outputs.push_back(moved[output]);
  for (const auto& [id, label] : graph.labels) {
    if (live[id]) out.labels.try_emplace(out.labels.end(), moved[id], label);
  }
  return out;
}

}  // namespace kiln::detail::passes
