#pragma once

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The plainest loops that compute a nest: one serial loop for each axis.
LoopNest build_loops(Nest nest);

}  // namespace kiln::detail::passes
