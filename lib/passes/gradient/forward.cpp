// Forward mode, which has no rules of its own. It walks the graph in order and gives each node a
// tangent. A linear operation is its own derivative, and is applied to its operands' tangents. For
// any other, the pullback u -> J^T u is a linear map made of ordinary nodes, so pulling the
// tangents t back through those nodes gives J t. That does not depend on u, so the first pullback
// is left dead, and only the coefficients that it computed are kept.

#include <algorithm>
#include <numeric>

#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "passes/gradient/gradient.hpp"
#include "passes/gradient/rules.hpp"
#include "passes/verify/graphs.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

using namespace gradient;
using ir::NodeId;

/// Whether it is linear in all its operands together, coordinates aside.
bool is_linear(const ir::Node& node) {
  if (const auto* reduce = node.as<op::Reduce>()) return reduce->combiner == ir::Combiner::sum;
  if (const auto* scan = node.as<op::Scan>()) return scan->combiner == ir::Combiner::sum;
  if (const auto* scatter = node.as<op::Scatter>()) {
    return scatter->mode == op::ScatterMode::assign || scatter->mode == op::ScatterMode::add;
  }
  return ir::is_view(node.operation) || node.is<op::Concatenate>() || node.is<op::Gather>() ||
         node.is<op::Update>() || node.is<op::LinearCall>();
}

class Linearization {
 public:
  Linearization(ir::Graph& graph, std::span<const Direction> directions, bool contract)
      : graph_(graph), tangents_(graph.size()), contract_(contract) {
    for (const auto [argument, tangent] : directions) {
      if (can_vary(graph[argument])) accumulate(tangents_[argument], value(tangent));
    }
  }

  void visit(NodeId id) {
    const ir::Node node = graph_[id];
    if (ir::is_tuple(node.operation) || !can_vary(node)) return;
    // A result of a tuple is differentiated together with the tuple.
    std::vector<NodeId> nodes{id};
    if (node.is<op::Result>()) nodes.insert(nodes.begin(), node.operands[0]);
    const std::vector<NodeId> moving = moving_operands(graph_[nodes[0]]);
    if (moving.empty()) return;
    if (const auto* external = graph_[nodes[0]].as<op::External>()) {
      fail<ValueError>("the custom_op '{}' has no forward derivative", external->name);
    }
    const std::optional tangent = is_linear(node) ? applied(node) : transposed(nodes, moving);
    if (tangent) accumulate(tangents_[id], *tangent);
  }

  Value tangent_of(NodeId id) {
    const std::optional<Value>& tangent = tangents_[id];
    return tangent ? *tangent : zeros_like(value(id));
  }

 private:
  [[nodiscard]] Value value(NodeId id) const { return {&graph_, id}; }

  /// Those that have a tangent, each once.
  [[nodiscard]] std::vector<NodeId> moving_operands(const ir::Node& node) const {
    std::vector<NodeId> moving = node.operands;
    std::erase_if(moving, [&](NodeId id) { return !tangents_[id]; });
    std::ranges::sort(moving);
    moving.erase(std::unique(moving.begin(), moving.end()), moving.end());
    return moving;
  }

  std::optional<Value> applied(const ir::Node& node) {
    std::vector<Value> operands;
    for (const NodeId id : node.operands) {
      operands.push_back(is_integer(value(id).dtype()) ? value(id) : tangent_of(id));
    }
    return add_node(node.operation, operands, node.type);
  }

  /// The transpose of the nodes' pullback, applied to the tangents of the `moving` operands.
  std::optional<Value> transposed(const std::vector<NodeId>& nodes,
                                  const std::vector<NodeId>& moving) {
    const Value u = zeros_like(value(nodes.back()));
    const Seed seed{nodes.back(), u};
    const std::vector cotangents = pull_back(graph_, nodes, moving, {&seed, 1}, contract_);
    std::vector<NodeId> pullback(graph_.size() - u.id - 1);
    std::iota(pullback.begin(), pullback.end(), u.id + 1);
    std::vector<Seed> seeds;
    for (std::size_t i = 0; i < moving.size(); ++i) {
      if (const auto& cotangent = cotangents[i])
        seeds.push_back({cotangent->id, tangent_of(moving[i])});
    }
    return pull_back(graph_, pullback, {&u.id, 1}, seeds, contract_)[0];
  }

  ir::Graph& graph_;
  std::vector<std::optional<Value>> tangents_;
  bool contract_;
};

}  // namespace

ir::Graph differentiate_forward(ir::Graph graph, std::span<const Direction> directions,
                                bool contract) {
  const ir::Graph given = verifying() ? graph : ir::Graph();
  const std::vector<bool> live = ir::live_nodes(graph);
  Linearization linearization(graph, directions, contract);
  for (NodeId id = 0; id < live.size(); ++id) {
    if (live[id]) linearization.visit(id);
  }
  for (NodeId& output : graph.outputs) output = linearization.tangent_of(output).id;
  verify_after("forward-gradient", [&] { verify_gradient(given, given.outputs, graph); });
  return graph;
}

}  // namespace kiln::detail::passes
