#pragma once

#include <string>

#include "ir/graph.hpp"
#include "kiln/device.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::runtime {

/// Why no earlier plan serves, in words: how the graph differs from the last one of the same
/// operations that this function was given.
std::string why_planned(const DeviceState& device, const ir::Graph& graph,
                        const passes::CompileOptions& options);

}  // namespace kiln::detail::runtime
