#pragma once

#include <functional>

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// Whether a node's buffer may be overwritten, as far as other kernels are concerned.
using IsSpent = std::function<bool(ir::NodeId)>;

/// Whether a kernel of these nodes moves fewer bytes by writing its updates whole than by copying
/// their targets or storing their values.
bool may_write_whole(const ir::Graph& graph, const std::vector<ir::NodeId>& members,
                     const std::vector<ir::NodeId>& outputs);

/// The outputs that are parts of tensors, and cannot be written over their targets.
std::vector<BufferId> updates_needing_copies(const ir::Graph& graph, const Nest& nest,
                                             const IsSpent& is_spent);

/// The group's nest, with its updates in the form that moves the fewest bytes.
Built build_kernel(const ir::Graph& graph, Group group, const IsSpent& is_spent);

}  // namespace kiln::detail::passes
