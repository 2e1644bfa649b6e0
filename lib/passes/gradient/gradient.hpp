#pragma once

#include <span>

#include "ir/graph.hpp"

// Automatic differentiation, as passes that append ordinary nodes to a graph. They run before
// fusion, so derivatives fuse like any other work, and each can be applied to the result of either.
// The graph's own nodes keep their numbers. `contract` is given to the sums that are added.
//
// An `External` is differentiated by an `ExternalGradient`, and a `LinearCall` by another. The
// caller, who has their definitions, must replace those.

namespace kiln::detail::passes {

/// Reverse mode. The graph's one output is a real loss, whose elements are summed, and the outputs
/// become the gradients of the `arguments`. That of a complex value is dL/dre + i dL/dim. Throws
/// `ValueError` if the loss depends on an argument through a region, or a loop with a condition.
ir::Graph differentiate(ir::Graph graph, std::span<const ir::NodeId> arguments, bool contract);

/// The same for any outputs, each with a node of its type that is its cotangent.
ir::Graph differentiate_reverse(ir::Graph graph, std::span<const ir::NodeId> arguments,
                                std::span<const ir::NodeId> cotangents, bool contract);

/// An argument, and a node of the same type that is the direction in which it moves.
struct Direction {
  ir::NodeId argument, tangent;
};

/// Forward mode: each output is replaced by its derivative along the directions.
ir::Graph differentiate_forward(ir::Graph graph, std::span<const Direction> directions,
                                bool contract);

}  // namespace kiln::detail::passes
