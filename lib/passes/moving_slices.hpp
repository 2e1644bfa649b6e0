#pragma once

#include <span>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Makes the start of these slices along axis 0 a run-time scalar, so that one program serves every
/// batch of a data set. They must be ascending, with a step of 1 there and a rank below the limit.
/// The new scalars are i64, and are numbered in that order after the graph's own.
ir::Graph move_slices(const ir::Graph& graph, std::span<const ir::NodeId> slices);

}  // namespace kiln::detail::passes
