#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "passes/buffers/assignment.hpp"
#include "passes/buffers/compilation.hpp"
#include "passes/generate/generate.hpp"

namespace kiln::detail::passes {

/// How the subgraphs of a graph's loops become programs.
struct LoopCompiler {
  /// A number for the counter that no scalar of the graph, or of the loops around it, has, nor
  /// the one after it.
  std::uint32_t counter = 0;
  std::function<Compilation(const ir::Graph& graph, std::vector<bool> donated)> compile;
  const ir::Target* target = nullptr;  ///< null if loops are not to be made single kernels
  ScheduleOptions schedules;
};

/// Adds the steps of a cluster that is a `For`.
void add_loop(const ir::Graph& graph, const Cluster& cluster, const LoopCompiler& compiler,
              BufferAssignment& assignment);

/// The first number that none of the graph's scalars has.
std::uint32_t scalar_count(const ir::Graph& graph);

}  // namespace kiln::detail::passes
