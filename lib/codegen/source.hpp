#pragma once

#include <string>

#include "ir/kernel/kernel.hpp"
#include "ir/target.hpp"

namespace kiln::detail::codegen {

/// The kernel in the target's language: LLVM IR, CUDA C or OpenCL C.
std::string source(const kernel::Kernel& kernel, const ir::Target& target);

}  // namespace kiln::detail::codegen
