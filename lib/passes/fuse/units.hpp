#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Nodes that go in one kernel whatever else is decided: a root, and the element-wise operations
/// that only it reads, element for element. A tuple's `Result`s belong to its unit.
struct Unit {
  ir::NodeId root = 0;
  std::vector<ir::NodeId> members;  ///< ascending
  std::vector<ir::NodeId> results;  ///< the members that others may read
  std::vector<ir::NodeId> inputs;   ///< graph inputs and other units' results, ascending
};

struct Units {
  std::vector<Unit> units;     ///< producers first
  std::vector<bool> required;  ///< by node: it must be in a buffer, however well it would fuse
  std::vector<bool> stored;    ///< by node: it is free, but is loaded all the same
};

/// Cuts the graph into units, each small enough for any target and with indices that the nest
/// builder accepts. Without `fuse`, one to an operation. Each node of `apart` is stored.
Units find_units(const ir::Graph& graph, bool fuse, std::span<const ir::NodeId> apart = {});

}  // namespace kiln::detail::passes
