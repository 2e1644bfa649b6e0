#pragma once

#include <vector>

#include "codegen/llvm/builder/value.hpp"

namespace kiln::detail::codegen::cpu {

/// A function of f32 or f64 that is no single instruction. The common ones are inline, because a
/// call makes a kernel spill all its vector registers; the others come from the C library.
Val maths(ScalarOp op, const std::vector<Val>& operands);

}  // namespace kiln::detail::codegen::cpu
