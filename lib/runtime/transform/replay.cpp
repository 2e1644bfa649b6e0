#include "runtime/transform/replay.hpp"

#include <algorithm>
#include <utility>

#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/transform/calls.hpp"
#include "runtime/transform/users_derivatives.hpp"

namespace kiln::detail::runtime {

namespace op = ir::op;
using ir::NodeId;

Listing::Listing(std::shared_ptr<const ir::Graph> whole, NodeId first)
    : graph(std::move(whole)), uses(graph->size()) {
  for (const NodeId output : graph->outputs) ++uses[output];
  for (NodeId id = graph->size(); id-- > first;) {
    const ir::Node& node = (*graph)[id];
    // A linear call is always made: it may be a collective, which other processes wait for.
    if (node.is<op::Input>() || (uses[id] == 0 && !node.is<op::LinearCall>())) continue;
    steps.push_back(id);
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  std::ranges::reverse(steps);
}

Replay::Replay(std::shared_ptr<const Listing> listing, Closures closures)
    : listing_(std::move(listing)), closures_(std::move(closures)), values_(listing_->uses) {}

void Replay::bind(NodeId id, Handle value) {
  if (listing_->uses[id] > 0) values_[id] = std::move(value);
}

Handles Replay::run() && {
  const ir::Graph& graph = *listing_->graph;
  PieceCutter cutter(listing_->steps.size());
  std::vector<NodeId> piece;
  const auto was_cut = [&](NodeId operand) { return cuts_.contains(operand); };
  for (const NodeId id : listing_->steps) {
    if (!record(id) || !cutter.is_active()) continue;
    piece.push_back(id);
    if (!cutter.ends_piece(values_[id], std::ranges::any_of(graph[id].operands, was_cut))) continue;
    Handles needed;
    for (const NodeId member : std::exchange(piece, {})) {
      if (values_[member]) needed.push_back(values_[member]);
    }
    cutter.cut(std::move(needed));
  }
  return std::move(values_.take(graph.outputs));
}

bool Replay::record(NodeId id) {
  const ir::Node& node = (*listing_->graph)[id];
  const auto operands = [&] { return std::move(values_.take(node.operands)); };
  const auto give = [&](Handles results) {
    tuples_[id] = {std::move(results), listing_->uses[id]};
  };
  const auto* result = node.as<op::Result>();
  if (result != nullptr && tuples_.contains(node.operands[0])) {
    Results& tuple = tuples_[node.operands[0]];
    values_[id] = tuple.values[result->index];
    if (--tuple.readers == 0) tuples_.erase(node.operands[0]);
  } else if (const auto* gradient = node.as<op::ExternalGradient>()) {
    const Definition& definition = find_definition(closures_.definitions, gradient->serial);
    give(record_users_derivative(*gradient, *definition, operands()));
  } else if (const auto* linear = node.as<op::LinearCall>()) {
    values_[id] =
        record_linear_call(*linear, closures_.transposes[linear->index], node.type, operands()[0]);
  } else if (const auto* loop = node.as<op::For>()) {
    give(record_loop(*loop, operands(), closures_));
  } else if (const auto* checkpoint = node.as<op::Checkpoint>()) {
    give(record_checkpoint(*checkpoint, operands(), closures_));
  } else {
    values_.record(id, node);
    if (const auto* external = node.as<op::External>()) {
      values_[id].get()->definitions = {find_definition(closures_.definitions, external->serial)};
    }
    return true;
  }
  return false;
}

Handles record_inline(std::shared_ptr<const ir::Graph> function, Handles inputs,
                      const Closures& closures) {
  const ir::Graph& graph = *function;
  Replay replay(std::make_shared<const Listing>(std::move(function), 0), closures);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto* input = graph[id].as<op::Input>()) replay.bind(id, inputs[input->index]);
  }
  inputs.clear();
  return std::move(replay).run();
}

}  // namespace kiln::detail::runtime
