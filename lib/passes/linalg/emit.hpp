#pragma once

#include <functional>
#include <vector>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/program.hpp"
#include "ir/target.hpp"
#include "passes/linalg/problem.hpp"

namespace kiln::detail::passes::linalg {

/// Writes a routine into a fused kernel, from the real numbers of its operands to those of its
/// results.
std::vector<kernel::Value> emit(kernel::Builder& b, const Problem& problem,
                                const std::vector<kernel::Value>& operands);

/// The kernel for a `LinalgCall` whose provider is `generated`. Its operands and results are those
/// of a `Linalg`, with one stack. `temporary` gives it a new buffer of so many bytes.
ir::Launch launch_for(const ir::Call& call, const ir::Target& target,
                      const std::function<ir::LogicalBufferId(std::int64_t)>& temporary);

}  // namespace kiln::detail::passes::linalg
