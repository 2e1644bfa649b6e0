#pragma once

#include <vector>

#include "passes/fuse/fuse.hpp"

namespace kiln::detail::passes {

/// The small values through which kernels read the target of an update after that update. If each
/// is stored beforehand by a kernel of its own, the target need not be copied.
std::vector<ir::NodeId> find_late_reads(const ir::Graph& graph, const Fusion& fusion);

}  // namespace kiln::detail::passes
