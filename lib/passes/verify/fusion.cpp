#include "passes/verify/fusion.hpp"

#include <algorithm>

#include "ir/text/print.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

bool has(const std::vector<NodeId>& nodes, NodeId id) {
  return std::ranges::binary_search(nodes, id);
}

class FusionVerifier {
 public:
  FusionVerifier(const ir::Graph& graph, const Fusion& fusion)
      : graph_(graph), fusion_(fusion), in_memory_(graph.size()), computed_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) in_memory_[id] = graph[id].is<ir::op::Input>();
  }

  void run() {
    ensure(fusion_.stored.size() == graph_.size(), "`stored` does not have a flag for each node");
    for (const Cluster& cluster : fusion_.clusters) check(cluster);
    for (const NodeId output : graph_.outputs) {
      ensure_of(output, in_memory_[storage_of(graph_, output)] || graph_[output].type.count() == 0,
                "no kernel stores an output");
    }
  }

 private:
  void ensure_of(NodeId id, bool invariant, std::string_view fault) const {
    if (!invariant) fail("{}\n  {}", fault, ir::NodePrinter(graph_).line(id, 2));
  }

  void check(const Cluster& cluster) {
    ensure(!cluster.outputs.empty(), "a kernel stores nothing");
    for (const auto* list : {&cluster.members, &cluster.outputs, &cluster.inputs}) {
      ensure(std::ranges::adjacent_find(*list, std::greater_equal()) == list->end() &&
                 (list->empty() || list->back() < graph_.size()),
             "a kernel's nodes are not ascending, or do not exist");
    }
    for (const NodeId id : cluster.inputs) {
      ensure_of(id, in_memory_[id], "a kernel reads a value that no earlier kernel stores");
      ensure_of(id, !has(cluster.members, id), "a kernel both reads and computes a value");
    }
    for (const NodeId id : cluster.members) check_member(cluster, id);
    for (const NodeId id : cluster.outputs) {
      ensure_of(id, has(cluster.members, id), "a kernel stores a value that it does not compute");
      ensure_of(id, !in_memory_[id], "a value is stored twice");
      ensure_of(id, storage_of(graph_, id) == id, "a reshape is stored apart from its operand");
      in_memory_[id] = true;
    }
  }

  void check_member(const Cluster& cluster, NodeId id) {
    const ir::Node& node = graph_[id];
    ensure_of(id, !computed_[id] || repeats_exactly(node),
              "two kernels compute a value, and might round it differently");
    computed_[id] = true;
    const NodeId first = cluster.members[0];
    const bool apart = is_opaque(node) || is_opaque(graph_[first]);
    ensure_of(id, !apart || id == first || (node.is<ir::op::Result>() && node.operands[0] == first),
              "an operation with kernels of its own is fused");
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      if (takes_as_scalar(graph_, node, i)) continue;
      if (is_opaque(node) || (is_update(node) && i == 0)) {
        const NodeId storage = storage_of(graph_, operand);
        const bool whole =
            has(cluster.inputs, storage) || (assigns_window(node) && has(cluster.members, storage));
        ensure_of(id, whole || graph_[operand].type.count() == 0, "an operand is not in memory");
      } else {
        ensure_of(id, is_available(cluster, operand), "an operand is neither read nor computed");
      }
    }
  }

  [[nodiscard]] bool is_available(const Cluster& cluster, NodeId id) const {
    id = storage_of(graph_, id);
    if (has(cluster.members, id)) return true;
    if (!is_free(graph_[id]) || fusion_.stored[id]) return has(cluster.inputs, id);
    return std::ranges::all_of(graph_[id].operands,
                               [&](NodeId operand) { return is_available(cluster, operand); });
  }

  const ir::Graph& graph_;
  const Fusion& fusion_;
  std::vector<bool> in_memory_, computed_;
};

}  // namespace

void verify_fusion(const ir::Graph& graph, const Fusion& fusion) {
  FusionVerifier(graph, fusion).run();
}

}  // namespace kiln::detail::passes
