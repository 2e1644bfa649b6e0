#pragma once

#include <string>

#include "ir/kernel/kernel.hpp"
#include "ir/target.hpp"

// Kernel IR to CPU code. A kernel becomes one function, which runs the groups [first, last):
//
//   void entry(const uint64_t* arguments, int32_t first, int32_t last)
//
// The target's `vector_bytes` picks the processor, as in `machine_for`. These functions share no
// state, so any number of threads may call them at once.

namespace kiln::detail::codegen {

/// The symbol of a kernel's function. Its prefix keeps it apart from those of the C library.
inline std::string entry_name(const kernel::Kernel& kernel) { return "kiln_" + kernel.name; }

/// The LLVM IR that the code generator is given.
std::string llvm_text(const kernel::Kernel& kernel, const ir::Target& target);

/// The machine code, as text.
std::string llvm_assembly(const kernel::Kernel& kernel, const ir::Target& target);

/// A relocatable object file. `maths_symbol` resolves what it leaves undefined.
std::string llvm_object(const kernel::Kernel& kernel, const ir::Target& target);

}  // namespace kiln::detail::codegen
