#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <string>
#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"
#include "kiln/device.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::runtime {

/// What an evaluation would hand to the compiler.
struct Preview {
  ir::Graph graph;
  passes::CompileOptions options;
  DeviceState* device = nullptr;  ///< the CPU, if the evaluation would fall back to it
  /// The positions of the outputs that were not asked for, but are externally referenced.
  std::vector<std::size_t> optional_outputs;
  /// What would become of each loop in the graph, which is shown unrolled, and why no earlier plan
  /// would serve.
  std::vector<std::string> notes;
};

/// Evaluates nothing. With `roots_only` the outputs are exactly the values, in their order;
/// otherwise they are all that the evaluation would store.
Preview preview(std::span<const Handle> values, bool roots_only);

}  // namespace kiln::detail::runtime
