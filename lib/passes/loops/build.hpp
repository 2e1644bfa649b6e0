#pragma once

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The plainest loops that compute a nest: one serial loop for each axis.
LoopNest build_loops(Nest nest);

/// The same for some of its stores, over these rows. The others that they need are open already.
Block build_loops(const Nest& nest, const std::vector<ir::Var>& rows,
                  std::vector<std::size_t> stores);

}  // namespace kiln::detail::passes
