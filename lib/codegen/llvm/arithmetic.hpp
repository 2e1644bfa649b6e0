#pragma once

#include <vector>

#include "codegen/llvm/builder/value.hpp"

namespace kiln::detail::codegen::cpu {

/// A scalar operation in each lane, with the meaning that ir/scalar_ops.hpp gives it for
/// every input. A lane's bits do not depend on the number of lanes.
Val compute(ScalarOp op, DType result, const std::vector<Val>& operands);

}  // namespace kiln::detail::codegen::cpu
