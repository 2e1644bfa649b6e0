#pragma once

#include <optional>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// Joins sequences of short kernels into single steps, on a device that has command graphs.
/// `kernels` has an entry for each step, which is empty for any that must stay apart.
void build_command_graphs(Plan& plan, const std::vector<std::optional<CommandNode>>& kernels);

}  // namespace kiln::detail::runtime
