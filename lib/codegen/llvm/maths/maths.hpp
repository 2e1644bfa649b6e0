#pragma once

#include <vector>

#include "codegen/llvm/builder/machine.hpp"
#include "codegen/llvm/builder/value.hpp"

namespace kiln::detail::codegen::cpu {

/// A function of f32 or f64 that is no single instruction. The common ones are inline, because a
/// call makes a kernel spill all its vector registers; the others come from the C library.
Val maths(ScalarOp op, const std::vector<Val>& operands);

/// Whether `maths` writes it inline, as a long chain of steps on whole registers of its one
/// operand.
bool is_polynomial(ScalarOp op, Type type, const Machine& machine);

}  // namespace kiln::detail::codegen::cpu
