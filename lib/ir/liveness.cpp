#include "ir/liveness.hpp"

#include <algorithm>

namespace kiln::detail::ir {
namespace {

constexpr std::size_t first_state = 2;

/// Marks the operands of a `For` that these nodes of one of its subgraphs read. Says whether any
/// was not marked before.
bool mark_read(const Graph& graph, std::span<const NodeId> wanted, std::vector<bool>& operands) {
  const std::vector<bool> needed = needed_nodes(graph, wanted);
  bool any = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* input = graph[id].as<op::Input>();
    if (input == nullptr || !needed[id] || operands[input->index + 1]) continue;
    any = operands[input->index + 1] = true;
  }
  return any;
}

}  // namespace

std::vector<bool> needed_nodes(const Graph& graph, std::span<const NodeId> wanted) {
  std::vector<bool> needed(graph.size());
  for (const NodeId id : wanted) needed[id] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const NodeId operand : graph[id].operands) needed[operand] = true;
  }
  return needed;
}

std::vector<bool> operands_behind(const op::For& loop, std::size_t operands, std::size_t result) {
  std::vector<bool> behind(operands);
  behind[0] = behind[1] = behind[first_state + result] = true;
  if (loop.until.graph) mark_read(*loop.until.graph, loop.until.graph->outputs, behind);
  const Graph& body = *loop.body.graph;
  std::vector<NodeId> wanted;
  do {
    wanted.clear();
    for (std::size_t k = 0; k < body.outputs.size(); ++k) {
      if (behind[first_state + k]) wanted.push_back(body.outputs[k]);
    }
  } while (mark_read(body, wanted, behind));
  return behind;
}

}  // namespace kiln::detail::ir
