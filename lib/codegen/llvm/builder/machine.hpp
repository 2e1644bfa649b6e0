#pragma once

#include <string>

namespace kiln::detail::codegen {

/// A processor, in LLVM's terms.
struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  int vector_bytes = 16;
  bool is_x86 = false;

  [[nodiscard]] bool has_avx512() const { return is_x86 && vector_bytes == 64; }
  [[nodiscard]] bool has_fma() const { return !is_x86 || vector_bytes >= 32; }
};

/// The processor that this runs on. Asking does not start the code generator.
const Machine& host_machine();

/// The host if its registers have this size; else the generic x86-64 level whose registers do.
Machine machine_for(int vector_bytes);

/// A function of libm or libmvec, or of what they depend on; null if this system has none.
void* maths_symbol(const std::string& name);

/// Names the versions of LLVM and of the C library, and the processor.
std::string describe_toolchain(const Machine& machine);

}  // namespace kiln::detail::codegen
