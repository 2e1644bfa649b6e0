#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "passes/fuse/fuse.hpp"
#include "passes/fuse/units.hpp"

namespace kiln::detail::passes {

using ClusterId = std::size_t;

/// Clusters and who reads whom, kept free of cycles as they are merged.
class Clusters {
 public:
  explicit Clusters(const Units& units);

  /// Adds a unit, after all that read it.
  ClusterId add(const Unit& unit);
  /// What they would be as one. It stores only what is required or read by others.
  [[nodiscard]] Cluster merged(std::span<const ClusterId> parts) const;
  /// The reader with its own copy of the producer.
  [[nodiscard]] Cluster with_copy(ClusterId reader, ClusterId producer) const;
  /// Whether a path between two of them leads through another cluster, or may.
  [[nodiscard]] bool would_cycle(std::span<const ClusterId> parts) const;
  /// Puts `cluster` in the place of `parts`.
  ClusterId replace(std::span<const ClusterId> parts, Cluster cluster);
  void remove(ClusterId id);

  [[nodiscard]] const Cluster& operator[](ClusterId id) const { return clusters_[id]; }
  [[nodiscard]] std::size_t size() const { return clusters_.size(); }
  [[nodiscard]] bool is_live(ClusterId id) const { return !clusters_[id].members.empty(); }
  [[nodiscard]] const std::set<ClusterId>& readers_of(ir::NodeId node) const {
    return readers_[node];
  }
  /// The cluster that stores the node, if there is one.
  [[nodiscard]] std::optional<ClusterId> home_of(ir::NodeId node) const;
  /// The clusters that read any of its outputs, those that must run soonest first.
  [[nodiscard]] std::vector<ClusterId> readers(ClusterId id) const;

  /// Producers first, and otherwise as the graph has them. Updates wait as long as they can, so
  /// that other readers of their targets are done and they can write in place.
  [[nodiscard]] std::vector<Cluster> in_order(const ir::Graph& graph) const;

 private:
  ClusterId insert(Cluster cluster, int height);

  const std::vector<bool>& required_;
  std::vector<Cluster> clusters_;
  std::vector<int> heights_;  ///< greater than that of every reader
  std::vector<std::set<ClusterId>> readers_;
  std::vector<ClusterId> homes_;
};

}  // namespace kiln::detail::passes
