#pragma once

#include <span>

#include "ir/graph.hpp"
#include "ir/target.hpp"

// What graph passes promise. Each function throws `InternalError`, with the text of a node that
// breaks the promise. A pass may leave dead nodes behind, so only live ones are held to it.

namespace kiln::detail::passes {

/// The result is valid, its outputs have the same types, and its inputs and scalars keep their
/// numbers and types.
void verify_rewrite(const ir::Graph& before, const ir::Graph& after);

/// The result is valid, begins with the forward graph, and has an output for each argument.
void verify_gradient(const ir::Graph& forward, std::span<const ir::NodeId> arguments,
                     const ir::Graph& backward);

/// Complex values remain only where the graph meets memory, as `optimize` describes.
void verify_complex_lowered(const ir::Graph& graph);
/// Only an opaque operation reads an empty tensor, which is a broadcast of a single value.
void verify_empties_removed(const ir::Graph& graph);
/// A view of a filled tensor has become one broadcast of a constant.
void verify_constants_folded(const ir::Graph& graph);
/// No view reads one of its own kind that it could have absorbed.
void verify_views_merged(const ir::Graph& graph);
/// No two nodes do the same to the same operands.
void verify_no_common_nodes(const ir::Graph& graph);
void verify_no_dead_code(const ir::Graph& graph);
/// On a GPU, no large scatter is left that a single thread would have to make.
void verify_scatters_parallel(const ir::Graph& graph, const ir::Target& target);
void verify_products_expanded(const ir::Graph& graph);

}  // namespace kiln::detail::passes
