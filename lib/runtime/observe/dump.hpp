#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/inspect.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::runtime {

/// What an evaluation would hand to the compiler.
struct Preview {
  ir::Graph graph;
  passes::CompileOptions options;
  DeviceState* device = nullptr;  ///< the CPU, if the evaluation would fall back to it
  /// The positions of the outputs that were not asked for, but that something else holds.
  std::vector<std::size_t> held;
};

/// Evaluates nothing. With `roots_only` the outputs are exactly the values, in their order;
/// otherwise they are all that the evaluation would store.
Preview preview(std::span<const Handle> values, bool roots_only);

using KernelPrinter = std::function<std::string(const kernel::Kernel&)>;

/// The text of each of a program's kernels, once however often it is launched.
std::string list_kernels(const ir::Program& program, const KernelPrinter& print);

/// A graph at one stage, for a target that need not be present.
std::string dump(Stage stage, const ir::Graph& graph, const ir::Target& target,
                 const passes::CompileOptions& options);

}  // namespace kiln::detail::runtime
