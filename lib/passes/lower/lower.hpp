#pragma once

#include <string_view>
#include <vector>

#include "ir/kernel/program.hpp"
#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// Writes each kernel of a tree as kernel IR. Their names begin with `label`, and their `buffers`
/// are buffers of the nest.
std::vector<ir::Launch> lower(const LoopNest& loops, const ir::Target& target,
                              std::string_view label);

}  // namespace kiln::detail::passes
