// Composites and checkpoints say how to differentiate, and not what to compute. Outside a loop they
// are only ever on a tape. A loop's body is a graph that serves both, so they are taken out of a
// copy of it.

#include "passes/gradient/annotations.hpp"

#include <algorithm>

#include "ir/builder/subgraphs.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
namespace op = ir::op;

ir::Subgraph erased(const ir::Subgraph& function) {
  const auto may_change = [](const ir::Node& node) {
    return node.is<op::Composite>() || node.is<op::Checkpoint>() || node.is<op::For>();
  };
  if (!function.graph || std::ranges::none_of(function.graph->nodes, may_change)) return function;
  const ir::Graph& from = *function.graph;
  auto graph = std::make_shared<ir::Graph>();
  std::vector<Values> moved(from.size());  // a checkpoint has a value for each result
  for (ir::NodeId id = 0; id < from.size(); ++id) {
    const ir::Node& node = from[id];
    const auto* result = node.as<op::Result>();
    if (result != nullptr && from[node.operands[0]].is<op::Checkpoint>()) {
      moved[id] = {moved[node.operands[0]][result->index]};
      continue;
    }
    Values operands;
    for (const ir::NodeId operand : node.operands) operands.push_back(moved[operand][0]);
    if (node.is<op::Composite>()) {
      moved[id] = {operands[1]};
    } else if (const auto* checkpoint = node.as<op::Checkpoint>()) {
      moved[id] = inlined(*graph, *erased(checkpoint->body).graph, operands);
    } else if (const auto* loop = node.as<op::For>()) {
      moved[id] = {add_node(erase_annotations(*loop), operands)};
    } else {
      moved[id] = {add_node(*graph, node.operation, operands, node.type)};
    }
  }
  for (const ir::NodeId id : from.outputs) graph->outputs.push_back(moved[id][0].id);
  return {std::move(graph)};
}

}  // namespace

op::For erase_annotations(op::For loop) {
  loop.body = erased(loop.body);
  loop.until = erased(loop.until);
  return loop;
}

}  // namespace kiln::detail::passes
