#pragma once

#include "codegen/llvm/builder/builder.hpp"
#include "ir/kernel/kernel.hpp"

namespace kiln::detail::codegen::cpu {

/// Fills the builder's function with the kernel, inside a loop over the groups.
/// Gives whether it has chosen an order of instructions that is worth keeping.
bool translate(const kernel::Kernel& kernel, Builder& builder);

}  // namespace kiln::detail::codegen::cpu
