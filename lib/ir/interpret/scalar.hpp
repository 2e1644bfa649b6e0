#pragma once

#include <span>

#include "ir/literal.hpp"
#include "ir/scalar_ops.hpp"

namespace kiln::detail::ir {

/// One scalar operation on real values, as ir/scalar_ops.hpp defines it. `result` is the
/// type that it gives. The caller has checked the types.
Literal evaluate(ScalarOp op, DType result, std::span<const Literal> operands);

/// Whether every back end gives the bits that `evaluate` does for real operands of this type, apart
/// from the sign and payload of a NaN and the choice that `min` and `max` make between two zeros.
bool is_exactly_rounded(ScalarOp op, DType operand);

}  // namespace kiln::detail::ir
