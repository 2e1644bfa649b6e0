#pragma once

#include <stdexcept>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Thrown by the compiler for a graph that it can compile only with constants for its dynamic
/// extents. The runtime then plans that graph for its real ones.
class NeedsExactExtents : public std::runtime_error {
 public:
  NeedsExactExtents()
      : std::runtime_error("an operation needs a dynamic extent to be a constant") {}
};

/// Whether a reshape leaves each dynamic axis whole, and in its place.
bool is_plain_reshape(const ir::Graph& graph, const Shape& from, const Shape& to);

/// Whether every operation treats the graph's dynamic axes as `ir::DynamicExtent` asks, so that
/// kernels for their bounds are right for their real extents.
bool keeps_dynamic_axes(const ir::Graph& graph);

}  // namespace kiln::detail::passes
