#pragma once

#include <vector>

#include "ir/kernel/builder.hpp"

// Transposes in SIMD registers. A matrix has a row for each lane, and as many columns as vectors.

namespace kiln::detail::passes {

/// From the matrix in row-major order, cut into vectors, to its columns; and back.
std::vector<kernel::Value> to_columns(kernel::Builder& b, std::vector<kernel::Value> vectors);
std::vector<kernel::Value> from_columns(kernel::Builder& b, std::vector<kernel::Value> columns);

/// Joins neighbouring vectors, whose lanes are a power of two, until they have `lanes`.
std::vector<kernel::Value> concatenate(kernel::Builder& b, std::vector<kernel::Value> vectors,
                                       int lanes);

/// `count` lanes of a vector, from `first`.
kernel::Value slice_lanes(kernel::Builder& b, kernel::Value vector, int first, int count);

}  // namespace kiln::detail::passes
