#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "ir/kernel/program.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Throws `InternalError` unless the program can be run for the graph: every kernel is valid on the
/// target and gets the arguments that it takes, a buffer is written before it is read and released
/// at its last use, and an input is overwritten only if it was `donated`.
void verify_program(const ir::Graph& graph, const ir::Program& program, const ir::Target& target,
                    const std::vector<bool>& donated);

/// Throws `InternalError` if a sort is still left to the runtime.
void verify_sorts_expanded(const ir::Program& program);

}  // namespace kiln::detail::passes
