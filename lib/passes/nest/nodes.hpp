#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"

// What fusion and the nest builder agree on about kinds of nodes.

namespace kiln::detail::passes {

/// Whether it costs nothing to read in any kernel: a scalar, a view, or a part of a stored complex.
bool is_free(const ir::Node& node);

/// Whether it is an update of a window or a `Scatter`, which change a part of their first operand.
bool is_update(const ir::Node& node);

/// Whether it is an `Update` or a `DynamicUpdate`.
bool assigns_window(const ir::Node& node);

/// The part of its first operand that a slice reads or an update assigns, axis by axis.
struct Section {
  Shape shape;
  std::vector<std::int64_t> starts, steps;  ///< the step along an axis of one element is 1
  std::vector<std::optional<ir::NodeId>> start_operands;  ///< of the axes that move at run time
  bool checked = false;                                   ///< as `ir::op::Window::checked`
};

/// None unless the node is a slice or an update of a window, fixed or dynamic.
std::optional<Section> section_of(const ir::Graph& graph, const ir::Node& node);

/// Whether it has kernels of its own, into which nothing is fused.
bool is_opaque(const ir::Node& node);

/// Whether an opaque node takes that operand as a run-time scalar, and so needs no buffer for it.
bool takes_as_scalar(const ir::Graph& graph, const ir::Node& node, std::size_t operand);

/// Whether it is a `Reduce` or a `Scan`.
bool is_reduction_or_scan(const ir::Node& node);

/// The node whose buffer holds this one's elements: itself, or what it reshapes.
ir::NodeId storage_of(const ir::Graph& graph, ir::NodeId id);

/// The shape that a kernel runs over to produce the node: for an update, that of its values.
Shape domain_of(const ir::Graph& graph, const ir::Node& node);

}  // namespace kiln::detail::passes
