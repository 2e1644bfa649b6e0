#pragma once

#include <span>

#include "ir/type.hpp"
#include "kiln/detail/handle.hpp"
#include "runtime/evaluate/rolling.hpp"

// Where values get their data, and give it up. Handles given to these functions are never null.

namespace kiln::detail::runtime {

/// A stored tensor on the current device, copied from row-major host memory.
Handle from_host(const ir::Type& type, const void* data);

/// Starts computing the values, which share kernels.
void evaluate(std::span<const Handle> values);

/// Rolls the loops below the values, and starts computing those loops alone.
Rolled run_loops(std::span<const Handle> values, RollOptions options);

/// Computes the value, waits for it and copies it to row-major host memory.
void read(const Handle& value, void* data);

}  // namespace kiln::detail::runtime
