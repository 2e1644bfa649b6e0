#pragma once

#include "ir/kernel/builder.hpp"
#include "passes/lower/monoid.hpp"

// Reductions and scans across the lanes of SIMD registers.

namespace kiln::detail::passes {

/// The states of all the lanes merged, in one lane.
Values reduce_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes);

/// The total is in every lane.
Scanned scan_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes);

}  // namespace kiln::detail::passes
