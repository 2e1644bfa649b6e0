#pragma once

#include <functional>
#include <optional>

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Gives the call with the name and the workspace of a library that makes it on this operand, if
/// there is one.
using FourierLibraries =
    std::function<std::optional<ir::op::FourierCall>(ir::op::FourierCall, const ir::Type&)>;

/// Leaves a `Fourier` only where it is complex and one kernel can compute it. The others become
/// formulas of those, or calls of a library.
ir::Graph decompose_transforms(ir::Graph graph, const ir::Target& target,
                               const FourierLibraries& libraries);

}  // namespace kiln::detail::passes
