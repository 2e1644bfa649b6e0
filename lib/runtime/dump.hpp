#pragma once

#include <span>
#include <string>

#include "ir/graph.hpp"
#include "kiln/inspect.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::runtime {

/// What an evaluation would hand to the compiler.
struct Preview {
  ir::Graph graph;
  passes::CompileOptions options;
  DeviceState* device = nullptr;
};

/// Evaluates nothing. With `roots_only` the outputs are exactly the values, in their order;
/// otherwise they are all that the evaluation would store.
Preview preview(std::span<const Handle> values, bool roots_only);

/// A graph at one stage, for a target that need not be present.
std::string dump(Stage stage, const ir::Graph& graph, const ir::Target& target,
                 const passes::CompileOptions& options);

}  // namespace kiln::detail::runtime
