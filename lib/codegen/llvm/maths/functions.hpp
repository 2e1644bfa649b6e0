#pragma once

#include <vector>

#include "codegen/llvm/builder/value.hpp"

// The versions that `maths` chooses from. Each takes f32 and f64 unless it says otherwise, and
// gives a lane the same bits whatever its neighbours hold.

namespace kiln::detail::codegen::cpu {

/// libmvec's function if it has one, always for whole registers; else libm's, lane by lane.
Val call_library(ScalarOp op, const std::vector<Val>& operands);

Val exp(Val x);
Val exp2(Val x);
Val tanh(Val x);
Val log(Val x);

Val sin(Val x);
Val cos(Val x);
Val sinpi(Val x);
Val cospi(Val x);

/// For f32, with AVX2 or AVX-512.
Val erf(Val x);
/// For f32, with AVX-512.
Val rsqrt(Val x);

}  // namespace kiln::detail::codegen::cpu
