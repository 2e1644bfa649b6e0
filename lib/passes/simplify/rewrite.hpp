#pragma once

#include <functional>
#include <optional>

#include "ir/graph.hpp"

// What the graph-to-graph passes share.

namespace kiln::detail::passes {

/// Gives the node of `out` that stands for `node`, whose operands are in `out` already. It may add
/// nodes to `out`, and gives nothing to keep `node` as it now is.
using Rule = std::function<std::optional<ir::NodeId>(ir::Graph& out, ir::Node& node)>;

using Pass = ir::Graph (*)(const ir::Graph&);

/// Copies a graph through a rule, after running `on_regions`, if given, on each node's regions. A
/// label moves to the node that stands for its own, unless that has one.
ir::Graph rewrite(const ir::Graph& graph, const Rule& rule, Pass on_regions = nullptr);

/// Replaces each of the operation's regions with what the pass makes of it.
void rewrite_regions(ir::Operation& operation, Pass pass);

/// A tensor that has this value everywhere, in the form that `constant_value` knows.
ir::NodeId filled(ir::Graph& graph, ir::Literal value, const Shape& shape);

/// The value of every element of a constant or of a broadcast constant.
std::optional<ir::Literal> constant_value(const ir::Graph& graph, ir::NodeId id);

}  // namespace kiln::detail::passes
