#pragma once

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// Removes the terms, accumulators and loops on which nothing that the kernel writes depends.
void remove_dead_statements(const Nest& nest, Block& kernel);

}  // namespace kiln::detail::passes
