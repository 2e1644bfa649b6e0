// Store-to-load forwarding and dead store elimination. A program often changes one part of a tensor
// several times in a row, and each change would go through memory:
//
//   a = update(x, v, i);  b = update(a, f(slice(a, i)), i)   becomes   b = update(x, f(v), i)
//
// A slice within an update's window is a slice of its values, and an update that covers the window
// can start from the target before it. That is done only where it leaves the update with no reader.
// Otherwise its values would be needed twice, and it is for the fuser to say what that costs.

#include "passes/simplify/updates.hpp"

#include "passes/nest/nodes.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

/// The window `part` as a slice of the window `whole`, if it is sure to lie within it.
std::optional<op::Slice> slice_within(const Graph& graph, const Section& part,
                                      const Section& whole) {
  if (part.start_operands != whole.start_operands || part.checked != whole.checked) return {};
  op::Slice slice;
  for (std::size_t axis = 0; axis < part.shape.size(); ++axis) {
    const std::int64_t step = whole.steps[axis];
    const std::int64_t offset = part.starts[axis] - whole.starts[axis];
    const std::int64_t first = offset / step;
    const std::int64_t spare = whole.shape[axis] - part.shape[axis];
    // A negative start that counts from the end, or a bound, allows no conclusion about the ends.
    const bool must_match = (part.checked && part.start_operands[axis]) ||
                            graph.dynamic(part.shape[axis]) != nullptr ||
                            graph.dynamic(whole.shape[axis]) != nullptr;
    if (offset % step != 0 || first < 0 || first > spare || (must_match && spare != 0)) return {};
    if (part.shape[axis] > 1 && part.steps[axis] != step) return {};
    slice.starts.push_back(first);
    slice.steps.push_back(1);
  }
  return slice;
}

/// By node, whether it is an update that no reader needs in memory.
std::vector<bool> find_bypassed(const Graph& graph) {
  std::vector<bool> bypassed;
  std::vector<bool> covered(graph.size());
  for (const Node& node : graph.nodes) {
    bypassed.push_back(assigns_window(node));
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId id = node.operands[i];
      if (!bypassed[id]) continue;
      const Section written = section_of(graph, graph[id]).value();
      const std::optional<Section> used = i == 0 ? section_of(graph, node) : std::nullopt;
      bypassed[id] = used && (assigns_window(node) ? slice_within(graph, written, *used)
                                                   : slice_within(graph, *used, written));
      covered[id] = covered[id] || assigns_window(node);
    }
  }
  for (const NodeId output : graph.outputs) bypassed[output] = false;
  // Some window must remain to report a start that is out of range.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (bypassed[id] && !covered[id]) bypassed[id] = !section_of(graph, graph[id]).value().checked;
  }
  return bypassed;
}

}  // namespace

Graph bypass_updates(const Graph& graph) {
  const std::vector<bool> bypassed = find_bypassed(graph);
  NodeId next = 0;
  return rewrite(graph, [&](const Graph& out, Node& node) -> std::optional<NodeId> {
    const Node& old = graph[next++];
    if (old.operands.empty() || !bypassed[old.operands[0]]) return {};
    const Node& update = out[node.operands[0]];
    if (assigns_window(node)) {
      node.operands[0] = update.operands[0];
      return {};
    }
    const NodeId values = update.operands[1];
    if (out[values].type == node.type) return values;
    node.operation = slice_within(graph, section_of(graph, old).value(),
                                  section_of(graph, graph[old.operands[0]]).value())
                         .value();
    node.operands = {values};
    return {};
  });
}

}  // namespace kiln::detail::passes
