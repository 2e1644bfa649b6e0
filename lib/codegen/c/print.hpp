#pragma once

#include <string>

#include "ir/kernel/kernel.hpp"
#include "ir/target.hpp"

namespace kiln::detail::codegen {

/// A valid GPU kernel as CUDA C or OpenCL C 1.2 that includes no header. Its results are the
/// kernel's only if the compiler contracts nothing and rounds division and square roots correctly.
std::string c_text(const kernel::Kernel& kernel, ir::Language language);

/// The name of the function in that text. A prefix keeps it apart from the language's own names.
inline std::string c_entry_name(const kernel::Kernel& kernel) { return "kiln_" + kernel.name; }

/// The shared memory that a launch of the kernel's CUDA C must ask for.
int dynamic_shared_bytes(const kernel::Kernel& kernel);

}  // namespace kiln::detail::codegen
