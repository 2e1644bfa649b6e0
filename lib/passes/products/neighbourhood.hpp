#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// For each node, the one node that reads it. None if several do, or if it is an output.
std::vector<std::optional<ir::NodeId>> sole_readers(const ir::Graph& graph);

/// A node, then the element-wise operations that are each the sole reader of the one before, and
/// last a reduction, if one is that.
std::vector<ir::NodeId> epilogue_of(const ir::Graph& graph,
                                    const std::vector<std::optional<ir::NodeId>>& readers,
                                    ir::NodeId first);

/// A node with the element-wise work and the reduction that could share its kernel, as a graph of
/// its own.
struct Neighbourhood {
  Neighbourhood(const ir::Graph& whole, const std::vector<std::optional<ir::NodeId>>& readers,
                ir::NodeId centre);

  ir::Graph graph;
  std::map<ir::NodeId, ir::NodeId> local;  ///< by the node of the whole graph
};

}  // namespace kiln::detail::passes
