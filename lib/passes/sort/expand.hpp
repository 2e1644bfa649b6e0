#pragma once

#include "ir/kernel/program.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Replaces each `Call` of a sort with launches, which compute only the results that are used. It
/// may run before or after last uses are listed, and lists those of the buffers that it adds.
void expand_sorts(ir::Program& program, const ir::Target& target);

}  // namespace kiln::detail::passes
