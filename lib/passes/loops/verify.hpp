#pragma once

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// Throws `InternalError` unless the tree keeps the rules of loops.hpp, computes what its nest
/// says, and asks only for what the target has.
void verify(const LoopNest& loops, const ir::Target& target);

}  // namespace kiln::detail::passes
