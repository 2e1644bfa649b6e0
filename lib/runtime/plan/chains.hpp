#pragma once

#include <optional>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// Joins runs of short kernels into single steps, on a device that can queue a chain of them with
/// one call. `kernels` has an entry for each step, which is empty for any that must stay apart.
void chain_launches(Plan& plan, const std::vector<std::optional<Link>>& kernels);

}  // namespace kiln::detail::runtime
