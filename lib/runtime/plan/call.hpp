#pragma once

#include "ir/program.hpp"
#include "kiln/custom_op.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// What the user gave to `custom_op`.
const CustomOpDefinition& definition_of(const ir::op::External& operation);

/// Readies an operation that the compiler left to the runtime. The action's arguments are the
/// call's operands and then its results. Throws `DeviceError` if it can run neither on the device
/// nor, with `fallback`, on the CPU.
Action prepare_call(const ir::Call& call, DeviceState& device, bool fallback);

}  // namespace kiln::detail::runtime
