// Code that is written for one axis is used for another by transposing there and back:
//
//   transpose(f(transpose(x)))    becomes    f'(x)
//
// Otherwise whatever f stores, in memory or as a stage, lies across the rows of all else. A walk
// back from the outer transpose collects the maps and shifts that nothing else reads. If it ends
// only at inverse transposes and scalars, their axes are renumbered instead.

#include "passes/simplify/transposes.hpp"

#include <algorithm>
#include <map>

#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using Permutation = std::vector<std::int64_t>;

template <class Values>
void permute(Values& values, const Permutation& permutation) {
  const Values old = values;
  for (std::size_t axis = 0; axis < permutation.size(); ++axis)
    values[axis] = old[permutation[axis]];
}

bool undoes(const Node& node, const Permutation& permutation) {
  const auto* inner = node.as<op::Transpose>();
  if (inner == nullptr || inner->permutation.size() != permutation.size()) return false;
  Permutation both = inner->permutation;
  permute(both, permutation);
  return std::ranges::is_sorted(both);
}

bool can_renumber(const Node& node) {
  return node.is<op::Map>() || node.is<op::Slice>() || node.is<op::Pad>() || node.is<op::Roll>() ||
         node.is<op::Concatenate>();
}

void renumber(Node& node, const Permutation& permutation) {
  const auto move = [&](std::int64_t& axis) {
    axis = std::ranges::find(permutation, axis) - permutation.begin();
  };
  permute(node.type.shape, permutation);
  std::visit(Overloaded{[&](op::Slice& it) {
                          permute(it.starts, permutation);
                          permute(it.steps, permutation);
                        },
                        [&](op::Pad& it) { permute(it.before, permutation); },
                        [&](op::Roll& it) { move(it.axis); },
                        [&](op::Concatenate& it) { move(it.axis); }, [](auto& /*map*/) {}},
             node.operation);
}

/// The nodes between a transpose and its inverses. Empty if anything else reads or feeds them.
std::vector<NodeId> nodes_between(const Graph& graph, const Node& outer,
                                  const std::vector<int>& uses) {
  const Permutation& permutation = outer.as<op::Transpose>()->permutation;
  std::vector<NodeId> between;
  // The latest comes first, so each has been counted by all its readers among them.
  std::map<NodeId, int, std::greater<>> waiting{{outer.operands[0], 1}};
  while (!waiting.empty()) {
    const auto [id, reads] = *waiting.begin();
    waiting.erase(waiting.begin());
    const Node& node = graph[id];
    if (node.type.shape.empty() || undoes(node, permutation)) continue;
    if (reads != uses[id] || !can_renumber(node) || node.type.shape.size() != permutation.size())
      return {};
    between.push_back(id);
    for (const NodeId operand : node.operands) ++waiting[operand];
  }
  return between;
}

}  // namespace

Graph cancel_transposes(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const NodeId id : graph.outputs) ++uses[id];
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  Graph result = graph;
  for (Node& outer : result.nodes) {
    auto* transpose = std::get_if<op::Transpose>(&outer.operation);
    if (transpose == nullptr) continue;
    const std::vector<NodeId> between = nodes_between(result, outer, uses);
    for (const NodeId id : between) {
      renumber(result.nodes[id], transpose->permutation);
      for (NodeId& operand : result.nodes[id].operands) {
        if (!result[operand].is<op::Transpose>()) continue;
        operand = result[operand].operands[0];
        ++uses[operand];
      }
    }
    // It now changes nothing, and goes with other such views.
    if (!between.empty()) std::ranges::sort(transpose->permutation);
  }
  return result;
}

}  // namespace kiln::detail::passes
