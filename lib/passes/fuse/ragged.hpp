#pragma once

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// Whether these nodes may share a kernel with others of other sizes.
bool may_be_ragged(const ir::Graph& graph, const std::vector<ir::NodeId>& members,
                   const std::vector<ir::NodeId>& outputs);

/// One nest for element-wise outputs of different sizes.
Built build_ragged(const ir::Graph& graph, const Group& group);

}  // namespace kiln::detail::passes
