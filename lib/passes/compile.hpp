#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "ir/kernel/program.hpp"
#include "ir/target.hpp"
#include "passes/generate/generate.hpp"
#include "passes/libraries.hpp"
#include "passes/optimize.hpp"

namespace kiln::detail::passes {

struct CompileOptions {
  /// If not, the graph is not simplified and each operation but a view has its own kernel.
  bool fuse = true;
  /// By input number, whether its buffer may be overwritten. Missing entries are false.
  std::vector<bool> donated;
  /// For the body of a loop: how many scalars are numbered in the graphs around it.
  std::uint32_t outer_scalars = 0;
  PassObserver observer;  ///< may be empty
  /// Those of the device, if there is one.
  Libraries libraries;
  ScheduleOptions schedules;
};

/// The whole compiler, from a recorded graph to kernels and their launches. Sizes that are not tiny
/// reach a kernel as parameters, so graphs that differ only in them give equal kernels.
ir::Program compile(const ir::Graph& graph, const ir::Target& target,
                    const CompileOptions& options = {});

/// The optimised graph's operations, grouped by kernel, as text.
std::string describe_fusion(const ir::Graph& graph, const ir::Target& target,
                            const CompileOptions& options = {});

}  // namespace kiln::detail::passes
