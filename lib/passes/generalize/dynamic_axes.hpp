#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

inline bool has_dynamic_axis(const ir::Graph& graph, const Shape& shape) {
  for (const std::int64_t extent : shape) {
    if (graph.dynamic(extent) != nullptr) return true;
  }
  return false;
}

/// Whether every operation treats the graph's dynamic axes as `ir::DynamicExtent` asks, so that
/// kernels for their bounds are right for their real extents.
bool keeps_dynamic_axes(const ir::Graph& graph);

}  // namespace kiln::detail::passes
