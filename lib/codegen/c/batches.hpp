#pragma once

#include <span>
#include <string>
#include <vector>

#include "codegen/c/unit.hpp"

namespace kiln::detail::codegen::c {

/// One argument of a kernel's body.
struct Argument {
  std::string type, name;
  bool is_pointer = false;
};

/// The start of a kernel that serves a batch.
struct Prologue {
  std::vector<Argument> arguments;  ///< of the function
  std::vector<std::string> lines;   ///< which define `own`, and `first_group`
};

/// Gives a group the arguments of its instance. `instances` is `Kernel::instances`.
Prologue batch_prologue(Unit& unit, std::vector<Argument> own, int instances);

}  // namespace kiln::detail::codegen::c
