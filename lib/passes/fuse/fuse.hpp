#pragma once

#include <map>
#include <vector>

#include "ir/graph.hpp"
#include "ir/target.hpp"
#include "passes/nest/reason.hpp"

namespace kiln::detail::passes {

/// The nodes of one kernel, or one operation that has kernels of its own. Each list is ascending.
struct Cluster {
  std::vector<ir::NodeId> members;
  std::vector<ir::NodeId> outputs;
  std::vector<ir::NodeId> inputs;
  bool is_staged = false;  ///< it is a pipeline, and not one nest
  /// If it is a batch, the clusters that it is made of, and a size that none of them exceeds.
  std::vector<Cluster> instances;
  std::int64_t instance_bound = 0;
};

struct Fusion {
  std::vector<Cluster> clusters;  ///< in the order that they run
  std::vector<bool> stored;       ///< for `Group::stored`
  /// For each value that passes from one kernel to another, why they are not one.
  std::map<ir::NodeId, Reason> reasons;
};

/// Whether several kernels may each compute the node. Two kernels could sum in different orders,
/// and one tensor must not show two values.
bool repeats_exactly(const ir::Node& node);

/// Decides which operations share a kernel. From the outputs back, each producer is merged with its
/// readers, copied into each, or stored, whichever the estimate of bytes and work favours. Then
/// kernels that read the same memory, or have the same size, are merged likewise.
Fusion fuse(const ir::Graph& graph, const ir::Target& target, bool enabled);

}  // namespace kiln::detail::passes
