#pragma once

#include <cstdint>

#include "passes/lower/point.hpp"

namespace kiln::detail::passes {

/// The n elements in the order of a stable sort, and then their n positions as i64. Only the parts
/// that have a bit in `wanted` may be used. With `simd`, a choice between floats is as quick as
/// their minimum.
Values emit_sort(kernel::Builder& b, const Values& elements, bool descending, std::uint64_t wanted,
                 bool simd);

}  // namespace kiln::detail::passes
