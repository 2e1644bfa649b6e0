#pragma once

#include "passes/generate/generate.hpp"
#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// What `generate_kernels` gives for the group's nest. If a group with the same signature has been
/// lowered before, these are its kernels with this one's arguments.
GeneratedKernels generate_or_reuse(const ir::Graph& graph, const Group& group, Nest nest,
                                   const ir::Target& target, const ScheduleOptions& options);

}  // namespace kiln::detail::passes
