#pragma once

#include <optional>

#include "passes/nest/build.hpp"
#include "passes/stages/pipeline.hpp"

namespace kiln::detail::passes {

/// Whether a stage can compute the node for a tile: it is element-wise, a view, an assignment to a
/// fixed window, or a short reduction.
bool is_local(const ir::Graph& graph, const ir::Node& node);

/// The group's nodes as stages, with a tensor for each node that one loads or stores. All are in
/// memory as yet. None if a node is not local, or a stage cannot be built.
std::optional<Pipeline> split_into_stages(const ir::Graph& graph, const Group& group);

/// The same with what passes between the stages on chip, unless there is nothing of the kind.
std::optional<Pipeline> pipeline_of(const ir::Graph& graph, const Group& group);

/// The tensor that holds a node, if there is one.
std::optional<TensorId> tensor_of(const Pipeline& pipeline, ir::NodeId node);

}  // namespace kiln::detail::passes
