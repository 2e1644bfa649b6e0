#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "passes/generalize/pattern.hpp"

namespace kiln::detail::passes {

/// The graph with each variable of the pattern as a new scalar, numbered in their order after the
/// graph's own. The pattern covers the numbers of the nodes from `first` on, and extents have their
/// ranges. Gives nothing if an operation needs one of those extents to be a constant.
std::optional<ir::Graph> generalize(const ir::Graph& graph, const Pattern& pattern,
                                    ir::NodeId first = 0);

/// The graph with each `Subscript` and `Assign` written out, which `generalize` does too.
ir::Graph expand_abbreviations(const ir::Graph& graph);

}  // namespace kiln::detail::passes
