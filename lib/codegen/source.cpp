#include "codegen/source.hpp"

#include "codegen/c/print.hpp"
#include "codegen/llvm/emit.hpp"

namespace kiln::detail::codegen {

std::string source(const kernel::Kernel& kernel, const ir::Target& target) {
  return target.is_host() ? llvm_text(kernel, target) : c_text(kernel, target.language);
}

}  // namespace kiln::detail::codegen
