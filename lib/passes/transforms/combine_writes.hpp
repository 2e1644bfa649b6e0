#pragma once

#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes::transform {

/// How many bytes the transform would pass through its buffer at a time. 0 if it does not apply.
std::int64_t combined_bytes(const CombineWrites& combine, LoopNest loops);

}  // namespace kiln::detail::passes::transform
