#pragma once

#include <span>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Reverse-mode differentiation. It runs before fusion and gives ordinary nodes, so backward
/// kernels fuse like any others, and it can be applied to its own result.
///
/// The graph's one output is a real loss, whose elements are summed. Its nodes keep their numbers,
/// and the outputs become the gradients of the `arguments`. That of a complex value is
/// dL/dre + i dL/dim. `contract` is given to the sums that are added.
///
/// An `External` is differentiated by an `ExternalGradient`, which the caller must replace.
/// Throws `ValueError` if the loss depends on an argument through a region.
ir::Graph differentiate(ir::Graph graph, std::span<const ir::NodeId> arguments, bool contract);

}  // namespace kiln::detail::passes
