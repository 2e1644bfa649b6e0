#pragma once

#include <string>

#include "ir/kernel/kernel.hpp"

namespace kiln::detail::kernel {

/// The kernel as text, one instruction a line. Different kernels give different text, and one that
/// is not valid can be printed too.
std::string print(const Kernel& kernel);

/// The line of one instruction, without indentation.
std::string print(const Kernel& kernel, Value instruction);

}  // namespace kiln::detail::kernel
