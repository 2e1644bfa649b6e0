#include "support/random/shrink.hpp"

#include <algorithm>

#include "ir/typing/faults.hpp"
#include "passes/simplify/dead_code.hpp"
#include "support/random/expected.hpp"

namespace kiln::test {
namespace {

using namespace detail::ir;

std::uint32_t free_input_number(const Graph& graph) {
  std::uint32_t number = 0;
  for (const Node& node : graph.nodes) {
    if (const auto* input = node.as<op::Input>()) number = std::max(number, input->index + 1);
  }
  return number;
}

Graph with_outputs(Graph graph, std::vector<NodeId> outputs) {
  graph.outputs = std::move(outputs);
  return graph;
}

Graph bypassing(Graph graph, NodeId id, NodeId operand) {
  for (Node& node : graph.nodes) std::ranges::replace(node.operands, id, operand);
  std::ranges::replace(graph.outputs, id, operand);
  return graph;
}

/// Graphs that are a little simpler, the boldest first. Not all are valid.
std::vector<Graph> candidates(const Graph& graph) {
  std::vector<Graph> all;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.outputs != std::vector{id}) all.push_back(with_outputs(graph, {id}));
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    std::vector<NodeId>& outputs = all.emplace_back(graph).outputs;
    outputs.erase(outputs.begin() + static_cast<std::ptrdiff_t>(i));
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    if (graph[id].operands.empty()) continue;
    all.emplace_back(graph).nodes[id] = {op::Input{free_input_number(graph)}, graph[id].type, {}};
    for (const NodeId operand : graph[id].operands) all.push_back(bypassing(graph, id, operand));
  }
  if (!graph.labels.empty()) all.emplace_back(graph).labels.clear();
  return all;
}

}  // namespace

Graph shrink(Graph graph, const std::function<bool(const Graph&)>& fails) {
  for (bool smaller = true; smaller;) {
    smaller = false;
    for (const Graph& candidate : candidates(graph)) {
      if (find_fault(candidate)) continue;
      Graph pruned = detail::passes::remove_dead_code(candidate);
      smaller = Expectations(pruned).why_undefined().empty() && fails(pruned);
      if (!smaller) continue;
      graph = std::move(pruned);
      break;
    }
  }
  return graph;
}

}  // namespace kiln::test
