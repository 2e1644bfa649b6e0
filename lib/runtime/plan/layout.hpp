#pragma once

#include <cstddef>

#include "ir/kernel/program.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// Fills in a plan's physical buffers and its steps, but for their actions. A buffer is allocated
/// as late and released as early as it can be, except that all are allocated before an input is
/// overwritten, since running out of memory must lose nothing, and that a loop keeps its buffers
/// from turn to turn. The plan's step i is the program's.
void lay_out_buffers(const ir::Program& program, std::size_t inputs, Plan& plan);

}  // namespace kiln::detail::runtime
