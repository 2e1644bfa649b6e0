// An update can be in place only if no later kernel reads its target. Views are read where they are
// used, so a swap of two rows breaks that, although it needs only one row of the old tensor:
//
//   row = a(i);  a(i) = a(j);  a(j) = row;
//
// This finds such reads in a finished fusion. From the target it follows each path through the late
// kernel to the first value that is much smaller. The fuser then runs again, and keeps those apart.

#include "passes/fuse/late_reads.hpp"

#include <algorithm>
#include <set>

#include "passes/fuse/update_form.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

class LateReader {
 public:
  LateReader(const ir::Graph& graph, const Fusion& fusion, const Cluster& reader, NodeId target)
      : graph_(graph), fusion_(fusion), reader_(reader), target_(target) {}

  /// Values that hold all that the kernel needs of the target, in fewer bytes. None if there are
  /// no such values.
  std::vector<NodeId> parts() && {
    if (std::ranges::any_of(reader_.outputs, [&](NodeId id) { return needs_target(id); }))
      return {};
    return bytes_ < graph_[target_].type.bytes() ? std::move(parts_) : std::vector<NodeId>();
  }

 private:
  /// Whether the node reads the target otherwise than through `parts_`.
  bool needs_target(NodeId id) {
    const ir::Node& node = graph_[id];
    const bool is_inlined =
        (is_free(node) && !fusion_.stored[id]) || std::ranges::binary_search(reader_.members, id);
    if (id <= target_ || !is_inlined) return id == target_;
    if (const auto known = needs_.find(id); known != needs_.end()) return known->second;

    bool needs = false;
    for (const NodeId operand : node.operands) needs |= needs_target(operand);
    if (needs && node.type.bytes() <= graph_[target_].type.bytes() / 2 &&
        !ir::is_tuple(node.operation)) {
      parts_.push_back(id);
      bytes_ += node.type.bytes();
      needs = false;
    }
    return needs_[id] = needs;
  }

  const ir::Graph& graph_;
  const Fusion& fusion_;
  const Cluster& reader_;
  NodeId target_;
  std::map<NodeId, bool> needs_;
  std::vector<NodeId> parts_;
  std::int64_t bytes_ = 0;
};

}  // namespace

std::vector<NodeId> find_late_reads(const ir::Graph& graph, const Fusion& fusion) {
  std::set<NodeId> outputs;
  for (const NodeId output : graph.outputs) outputs.insert(storage_of(graph, output));
  std::set<NodeId> overwritten;
  std::vector<NodeId> found;
  for (const Cluster& cluster : fusion.clusters) {
    for (const NodeId input : cluster.inputs) {
      if (!overwritten.contains(input) || is_opaque(graph[cluster.members[0]])) continue;
      const std::vector<NodeId> parts = LateReader(graph, fusion, cluster, input).parts();
      found.insert(found.end(), parts.begin(), parts.end());
    }
    if (may_write_whole(graph, cluster.members, cluster.outputs)) continue;
    for (const NodeId output : cluster.outputs) {
      if (!is_update(graph[output])) continue;
      const NodeId target = storage_of(graph, graph[output].operands[0]);
      if (!outputs.contains(target)) overwritten.insert(target);
    }
  }
  return found;
}

}  // namespace kiln::detail::passes
