#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "ir/kernel/program.hpp"
#include "passes/fuse/fuse.hpp"

namespace kiln::detail::passes {

/// A program as it is being written, and which of its buffers holds each stored node.
class BufferAssignment {
 public:
  BufferAssignment(const ir::Graph& graph, const Fusion& fusion, const std::vector<bool>& donated);

  /// A buffer that belongs to no node.
  ir::LogicalBufferId temporary(std::int64_t bytes, bool zeroed = false);
  /// A buffer with constant contents. Equal ones are one.
  ir::LogicalBufferId table(std::shared_ptr<const std::vector<std::byte>> contents);
  /// Makes the table a node's buffer, which it never gives up.
  void give_table(std::vector<std::byte> contents, ir::NodeId to);
  /// The buffer of a node, or of what it reshapes. It is made on first use.
  ir::LogicalBufferId of(ir::NodeId node);
  /// The buffer that reports a bad index along one axis of a gather or scatter.
  ir::LogicalBufferId report(ir::NodeId node, std::int64_t axis);
  /// A check that is made inside a loop, and fails all that depends on these of its results.
  void add_check(std::vector<ir::NodeId> results, ir::IndexCheck check) {
    inner_checks_.emplace_back(std::move(results), std::move(check));
  }

  /// Whether the cluster in hand is the last to need the node, and may write over it.
  [[nodiscard]] bool is_spent(ir::NodeId node) const;
  /// The buffer of a spent node, to be overwritten.
  ir::LogicalBufferId take(ir::NodeId node);
  void give(ir::LogicalBufferId buffer, ir::NodeId to) { buffers_[to] = buffer; }
  /// Gives the buffer of a spent node to another.
  void hand_over(ir::NodeId from, ir::NodeId to);
  /// Gives two nodes of equal value one buffer, which neither then gives up.
  void share(ir::NodeId from, ir::NodeId to);
  void done_with(const Cluster& cluster);

  template <class Action>
  void add_step(Action action) {
    program_.steps.push_back({.action = std::move(action), .cluster = cluster_});
  }

  /// The program, with its outputs and the last use of each buffer.
  ir::Program finish() &&;

 private:
  void mark_last_uses();
  void trace_checks();

  const ir::Graph& graph_;
  ir::Program program_;
  std::uint32_t cluster_ = 0;  ///< the one in hand
  std::vector<std::optional<ir::LogicalBufferId>> buffers_;
  std::vector<int>
      uses_;  ///< clusters still to read each node, and one more if it must outlive them
  std::map<std::pair<ir::NodeId, std::int64_t>, ir::LogicalBufferId> reports_;
  std::vector<std::pair<std::vector<ir::NodeId>, ir::IndexCheck>> inner_checks_;
};

}  // namespace kiln::detail::passes
