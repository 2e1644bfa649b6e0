#pragma once

#include "runtime/transform/replay.hpp"

// Records the operations that hold a function of whole tensors. Each gives its results.

namespace kiln::detail::runtime {

/// The compiler gets the loop without what only transformations understand. A tape gets it whole.
Handles record_loop(ir::op::For loop, Handles operands, const Closures& closures);

/// Computes the function now, so that its inside is freed, and cannot be merged with the copy that
/// a gradient makes. A tape gets one node for all of it.
Handles record_checkpoint(ir::op::Checkpoint checkpoint, Handles operands,
                          const Closures& closures);

}  // namespace kiln::detail::runtime
