#pragma once

#include <functional>
#include <optional>

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Gives the call with the name, the provider and the workspace of a library that makes it on
/// these operands, if there is one.
using LinalgLibraries = std::function<std::optional<ir::op::LinalgCall>(
    ir::op::LinalgCall, const std::vector<ir::Type>&)>;

/// Leaves a `Linalg` only where its matrices are small enough to fuse, none is empty, and none that
/// `svd` takes is wide. The others become a `LinalgCall`. `libraries` may be empty.
ir::Graph offload_linalg(ir::Graph graph, const ir::Target& target,
                         const LinalgLibraries& libraries);

}  // namespace kiln::detail::passes
