#pragma once

#include <functional>
#include <optional>

#include "ir/graph.hpp"
#include "passes/generate/generate.hpp"

namespace kiln::detail::passes {

/// Gives a call of a vendor's library for a product, or nothing if none takes it.
using ProductLibraries = std::function<std::optional<ir::op::LibraryCall>(const ir::ProductCall&)>;

/// Replaces a `Matmul` or a `Conv` with a call of a library wherever that is expected to be faster
/// than generated code. `fuses` is whether fusion will follow.
ir::Graph offload_products(ir::Graph graph, const ir::Target& target,
                           const ProductLibraries& libraries, bool fuses,
                           const ScheduleOptions& schedules);

}  // namespace kiln::detail::passes
