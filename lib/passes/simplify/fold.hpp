#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// Computes operations on constants, where every device would give the same bits: folding `exp`
/// would make fused and unfused results differ. A filled tensor becomes one broadcast constant.
ir::Graph fold_constants(const ir::Graph& graph);

}  // namespace kiln::detail::passes
