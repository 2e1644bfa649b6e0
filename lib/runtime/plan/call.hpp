#pragma once

#include "ir/kernel/program.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// Readies the step for an operation that the compiler left to the runtime: a library call, or a
/// user's operation. Throws `DeviceError` if that can run neither on the device nor, with
/// `fallback`, on the CPU.
void prepare_call(const ir::Call& call, const Definitions& definitions, DeviceState& device,
                  bool fallback, Plan::Step& step);

}  // namespace kiln::detail::runtime
