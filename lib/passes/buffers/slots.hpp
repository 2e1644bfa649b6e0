#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "ir/program.hpp"
#include "passes/fuse/fuse.hpp"

namespace kiln::detail::passes {

/// A program as it is being written, and which of its slots holds each stored node.
class Slots {
 public:
  Slots(const ir::Graph& graph, const Fusion& fusion, const std::vector<bool>& donated);

  /// A slot that belongs to no node.
  ir::SlotId temporary(std::int64_t bytes, bool zeroed = false);
  /// The slot of a node, or of what it reshapes. It is made on first use.
  ir::SlotId of(ir::NodeId node);
  /// The slot that reports a bad index along one axis of a gather or scatter.
  ir::SlotId report(ir::NodeId node, std::int64_t axis);

  /// Whether the cluster in hand is the last to need the node, and may write over it.
  [[nodiscard]] bool is_spent(ir::NodeId node) const;
  /// Gives the slot of a spent node to another.
  void hand_over(ir::NodeId from, ir::NodeId to);
  /// Gives two nodes of equal value one slot, which neither then gives up.
  void share(ir::NodeId from, ir::NodeId to);
  void done_with(const Cluster& cluster);

  template <class Action>
  void add_step(Action action) {
    program_.steps.push_back({.action = std::move(action), .cluster = cluster_});
  }

  /// The program, with its outputs and the last use of each slot.
  ir::Program finish() &&;

 private:
  void mark_last_uses();
  void trace_checks();

  const ir::Graph& graph_;
  ir::Program program_;
  std::uint32_t cluster_ = 0;  ///< the one in hand
  std::vector<std::optional<ir::SlotId>> slots_;
  std::vector<int>
      uses_;  ///< clusters still to read each node, and one more if it must outlive them
  std::map<std::pair<ir::NodeId, std::int64_t>, ir::SlotId> reports_;
};

}  // namespace kiln::detail::passes
