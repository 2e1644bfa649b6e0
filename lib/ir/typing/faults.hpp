#pragma once

#include <optional>
#include <string>

#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// Why a graph is not valid, in words for someone who wrote it by hand.
struct Fault {
  /// The node at fault, or `Graph::size()` if it is the list of outputs.
  NodeId node = 0;
  std::string message;
};

/// The first fault in a graph. One without any is safe to interpret and to compile.
std::optional<Fault> find_fault(const Graph& graph, bool needs_output = true);

}  // namespace kiln::detail::ir
