#pragma once

#include <span>

#include "ir/kernel/thread.hpp"

// The interpreter's matrix units. Each takes a warp whose threads all wait at the instruction.

namespace kiln::detail::kernel {

/// Finishes `load_matrices`, for which each thread has loaded the row that it names.
void deal_matrices(std::span<Thread> warp);

/// Computes `mma`.
void multiply_matrices(std::span<Thread> warp);

}  // namespace kiln::detail::kernel
