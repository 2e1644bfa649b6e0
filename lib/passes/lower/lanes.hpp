#pragma once

#include "ir/kernel/builder.hpp"
#include "passes/lower/monoid.hpp"

// Reductions and scans across the lanes of SIMD registers.

namespace kiln::detail::passes {

/// For each row, the states of all its lanes merged, in one lane. The rows are a power of two in
/// number, and no more than the lanes.
std::vector<Values> reduce_lanes(kernel::Builder& b, const Monoid& monoid, std::vector<Values> rows,
                                 int lanes);

/// The total is in every lane.
Scanned scan_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes);

}  // namespace kiln::detail::passes
