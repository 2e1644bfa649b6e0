#pragma once

#include <vector>

#include "codegen/llvm/value.hpp"

namespace kiln::detail::codegen::cpu {

/// A function of f32 or f64 that is no single instruction: inline if it is a common one, else from
/// the C library.
Val maths(ScalarOp op, const std::vector<Val>& operands);

/// The C library's version: libmvec's if it has one, always for whole registers; else libm's.
Val call_library(ScalarOp op, const std::vector<Val>& operands);

}  // namespace kiln::detail::codegen::cpu
