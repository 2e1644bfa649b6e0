#pragma once

#include <vector>

#include "ir/kernel/program.hpp"
#include "passes/fuse/fuse.hpp"
#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// A cluster's nest, as a program has it.
struct PlacedNest {
  Nest nest;                                 ///< empty unless it is in the body of a loop
  std::vector<ir::LogicalBufferId> buffers;  ///< for each of its own
  double nanoseconds = 0;                    ///< of its kernels, without their launches
};

/// A program with the stages that led to it, for those who look inside.
struct Compilation {
  ir::Graph graph;  ///< after the graph passes; `fusion` and `nests` refer to its nodes
  Fusion fusion;
  ir::Program program;
  std::vector<PlacedNest> nests;  ///< of the clusters that are not calls or loops
};

}  // namespace kiln::detail::passes
