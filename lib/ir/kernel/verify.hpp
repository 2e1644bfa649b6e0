#pragma once

#include "ir/kernel/kernel.hpp"
#include "ir/target.hpp"

namespace kiln::detail::kernel {

/// Checks the rules of kernel.hpp that hold on every target: types, lanes, scopes and nesting.
/// Throws an `InternalError` that shows the first instruction to break one.
void verify(const Kernel& kernel);

/// Checks also that the kernel keeps to the target's limits and to the forms that it has.
void verify(const Kernel& kernel, const ir::Target& target);

}  // namespace kiln::detail::kernel
