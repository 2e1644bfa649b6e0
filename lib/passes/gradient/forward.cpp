// Forward mode, which has no rules of its own. It walks the graph in order and gives each node a
// tangent. A linear operation is its own derivative, and is applied to its operands' tangents. For
// any other, the pullback u -> J^T u is a linear map made of ordinary nodes, so pulling the
// tangents t back through those nodes gives J t. That does not depend on u, so the first pullback
// is left dead, and only the coefficients that it computed are kept.

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/regions.hpp"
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
         node.is<op::Update>() || node.is<op::DynamicUpdate>() || node.is<op::LinearCall>();
}

/// Whether it is a tuple whose results get their tangents together, and not by transposition.
bool holds_function(const ir::Node& node) {
  return node.is<op::External>() || !ir::regions_of(node.operation).empty() ||
         !ir::subgraphs_of(node.operation).empty();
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
    const std::optional tangent = holds_function(graph_[nodes[0]])
                                      ? of_tuple(nodes[0])[node.as<op::Result>()->index]
                                  : is_linear(node) ? applied(node)
                                                    : transposed(nodes, moving);
    if (tangent) accumulate(tangents_[id], *tangent);
  }

  [[nodiscard]] std::optional<Value> found(NodeId id) const { return tangents_[id]; }

 private:
  Value tangent_of(NodeId id) {
    const std::optional<Value>& tangent = tangents_[id];
    return tangent ? *tangent : zeros_like(value(id));
  }

  [[nodiscard]] Value value(NodeId id) const { return {&graph_, id}; }

  /// Those that have a tangent, each once.
  [[nodiscard]] std::vector<NodeId> moving_operands(const ir::Node& node) const {
    std::vector<NodeId> moving = node.operands;
    std::erase_if(moving, [&](NodeId id) { return !tangents_[id]; });
    std::ranges::sort(moving);
    moving.erase(std::unique(moving.begin(), moving.end()), moving.end());
    return moving;
  }

  const Tangents& of_tuple(NodeId id) {
    const auto [entry, is_new] = tuples_.try_emplace(id);
    if (!is_new) return entry->second;
    const ir::Node node = graph_[id];
    if (const auto* external = node.as<op::External>()) {
      Values operands = results_of(value(id));
      for (const NodeId operand : node.operands) operands.push_back(tangent_of(operand));
      const op::ExternalGradient transpose{external->name, external->results, external->serial,
                                           true};
      const Values all =
          results_of(add_node(transpose, joined({operands, operands_of(graph_, node)})));
      return entry->second = {all.begin(), all.end()};
    }
    Tangents given;
    for (const NodeId operand : node.operands) given.push_back(tangents_[operand]);
    return entry->second = through_function(value(id), given, contract_);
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
  Tangents tangents_;
  std::map<NodeId, Tangents> tuples_;
  bool contract_;
};

}  // namespace

Tangents gradient::push_forward(ir::Graph& graph, std::span<const Direction> directions,
                                const Values& outputs, bool contract) {
  const std::vector<bool> live = needed_nodes(graph, ids_of(outputs));
  Linearization linearization(graph, directions, contract);
  for (NodeId id = 0; id < live.size(); ++id) {
    if (live[id]) linearization.visit(id);
  }
  Tangents tangents;
  for (const Value output : outputs) tangents.push_back(linearization.found(output.id));
  return tangents;
}

ir::Graph differentiate_forward(ir::Graph graph, std::span<const Direction> directions,
                                bool contract) {
  const ir::Graph given = verifying() ? graph : ir::Graph();
  Values outputs;
  for (const NodeId id : graph.outputs) outputs.push_back({&graph, id});
  const Tangents tangents = push_forward(graph, directions, outputs, contract);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    graph.outputs[k] = (tangents[k] ? *tangents[k] : zeros_like(outputs[k])).id;
  }
  verify_after("forward-gradient", [&] { verify_gradient(given, given.outputs, graph); });
  return graph;
}

}  // namespace kiln::detail::passes
