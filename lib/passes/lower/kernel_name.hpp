#pragma once

#include <string>
#include <string_view>

#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The label and the most expensive operations, which tell kernels apart in a profiler.
std::string kernel_name(const Nest& nest, std::string_view label);
/// The same for one kernel of a scheduled nest.
std::string kernel_name(const LoopNest& loops, const Block& kernel, std::string_view label);

}  // namespace kiln::detail::passes
