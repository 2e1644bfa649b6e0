#pragma once

#include <vector>

#include "ir/kernel/program.hpp"
#include "passes/buffers/for_loop.hpp"
#include "passes/fuse/fuse.hpp"
#include "passes/generate/generate.hpp"

namespace kiln::detail::passes {

struct Assembly {
  ir::Program program;
  std::vector<PlacedNest> nests;
};

/// Lowers each cluster and assigns its logical buffers. An output takes the buffer of an input at
/// its last use wherever that is safe, which is what makes `x += y` and updates work in place.
Assembly assemble(const ir::Graph& graph, const Fusion& fusion, const ir::Target& target,
                  const std::vector<bool>& donated, const ScheduleOptions& options = {},
                  const LoopCompiler& loops = {}, bool keeps_nests = false);

}  // namespace kiln::detail::passes
