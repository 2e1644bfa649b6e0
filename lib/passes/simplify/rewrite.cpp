#include "passes/simplify/rewrite.hpp"

#include "ir/builder/value.hpp"
#include "ir/regions.hpp"

namespace kiln::detail::passes {

using namespace ir;

Graph rewrite(const Graph& graph, const Rule& rule, Pass on_regions) {
  Graph out{.extents = graph.extents};
  out.nodes.reserve(graph.size());
  std::vector<NodeId> moved;
  moved.reserve(graph.size());
  for (Node node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = moved[operand];
    if (on_regions != nullptr) rewrite_regions(node.operation, on_regions);
    const std::optional<NodeId> replacement = rule(out, node);
    moved.push_back(replacement.value_or(out.size()));
    if (!replacement) out.nodes.push_back(std::move(node));
  }
  for (const NodeId output : graph.outputs) out.outputs.push_back(moved[output]);
  for (const auto& [id, label] : graph.labels) {
    out.labels.try_emplace(out.labels.end(), moved[id], label);
  }
  return out;
}

void rewrite_regions(Operation& operation, Pass pass) {
  for (Region* region : regions_of(operation)) *region = std::make_shared<Graph>(pass(**region));
}

NodeId filled(Graph& graph, Literal value, const Shape& shape) {
  return broadcast(formula::constant(graph, value), shape).id;
}

std::optional<Literal> constant_value(const Graph& graph, NodeId id) {
  if (graph[id].is<op::Broadcast>()) id = graph[id].operands[0];
  const auto* constant = graph[id].as<op::Constant>();
  return constant != nullptr ? std::optional(constant->value) : std::nullopt;
}

}  // namespace kiln::detail::passes
