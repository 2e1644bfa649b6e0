#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// A rewrite of a graph that keeps the bits of its outputs, their order, and the numbers of its
/// inputs and scalars. Each takes linear time.
struct GraphPass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph&);
  /// Whether it also runs without fusion, because the rest of the compiler relies on it.
  bool required;
  /// Checks what it promises beyond that. May be null.
  void (*postcondition)(const ir::Graph&) = nullptr;
};

/// Is told the name of each pass that has just run, and the graph as it now is.
using PassObserver = std::function<void(std::string_view pass, const ir::Graph& graph)>;

/// The passes of `optimize`, in order.
std::span<const GraphPass> graph_passes();

/// Runs one pass, and checks its result if `verifying`.
ir::Graph run_pass(const GraphPass& pass, const ir::Graph& graph);

/// Checks what the rest of the compiler relies on: the promises of `optimize` about complex and
/// empty tensors, which every later pass must keep.
void verify_optimized(const ir::Graph& graph);

/// Runs the graph passes; if not `fuse`, only the required ones. Afterwards:
/// - every node is needed by an output, so inputs and scalars may be missing;
/// - no node without elements has a user, and an empty output is a `Broadcast` of a `Constant` (of
///   `complex` of two, if it is complex). Only an `External` keeps empty operands, in that form;
/// - the only complex nodes are inputs, results of an `External`, an `Update` of those, and
///   `complex` of two operands of its own shape. Only `real`, `imag`, `Update` and `External` read
///   them.
ir::Graph optimize(const ir::Graph& graph, bool fuse, const PassObserver& observer = {});

}  // namespace kiln::detail::passes
