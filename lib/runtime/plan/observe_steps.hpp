#pragma once

#include "ir/kernel/program.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// Has each step of the plan logged and traced, as far as that is asked for, and totals its bytes.
/// That is decided once, here, so that a launch does not even ask.
void observe_steps(const ir::Program& program, Plan& plan);

}  // namespace kiln::detail::runtime
