#pragma once

#include <functional>
#include <string>

#include "ir/graph.hpp"
#include "kiln/inspect.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::runtime {

using KernelPrinter = std::function<std::string(const kernel::Kernel&)>;

/// The text of each of a program's kernels, once however often it is launched.
std::string list_kernels(const ir::Program& program, const KernelPrinter& print);

/// A graph at one stage, for a target that need not be present.
std::string dump(Stage stage, const ir::Graph& graph, const ir::Target& target,
                 const passes::CompileOptions& options);

}  // namespace kiln::detail::runtime
