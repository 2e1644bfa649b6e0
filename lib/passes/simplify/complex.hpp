#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Turns complex tensors into pairs of real ones, so that fusion, schedules and back ends need no
/// complex numbers. They remain only where the graph meets memory, as `optimize` describes.
ir::Graph lower_complex(const ir::Graph& graph);

}  // namespace kiln::detail::passes
