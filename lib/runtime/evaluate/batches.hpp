#pragma once

#include "runtime/evaluate/snapshot.hpp"

namespace kiln::detail::runtime {

/// Marks as `moving` each slice that takes a few rows of stored data, as a loop over batches or
/// time steps does. Its start is then an argument of the plan and no part of its key.
void mark_batches(Snapshot& snapshot);

}  // namespace kiln::detail::runtime
