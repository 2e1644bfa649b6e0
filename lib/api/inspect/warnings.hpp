#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "ir/text/print.hpp"
#include "passes/compilation.hpp"

namespace kiln::detail::inspect {

/// Something costly that a kernel does, and that its program could avoid.
struct Warning {
  std::string_view id;  ///< for programs that read JSON, so it never changes
  ir::NodeId value = 0;
  std::string cause;
  std::string_view advice;
};

/// The warnings about one cluster. `donated` is that of the `CompileOptions`.
std::vector<Warning> warnings_of(const passes::Compilation& compiled, std::size_t kernel,
                                 const ir::Target& target, const std::vector<bool>& donated,
                                 const ir::NodePrinter& printer);

}  // namespace kiln::detail::inspect
