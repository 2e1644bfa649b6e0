#include "api/arithmetic.hpp"

#include "runtime/graph/tape.hpp"

namespace kiln::detail::ir {

Handle Builder<Handle>::map(ScalarOp op, DType result, std::span<Handle> operands) {
  Type type{result, ops::shape(operands[0])};
  for (const Handle& operand : operands.subspan(1)) {
    const Shape& shape = ops::shape(operand);
    if (!ops::broadcasts_to(shape, type.shape)) {
      type.shape = ops::common_shape(info(op).name, type.shape, shape);
    }
  }
  return runtime::record(op::Map{op}, type, operands);
}

Handle Builder<Handle>::composite(op::Composite function, std::span<Handle> operands) {
  runtime::Tape::note_composite(std::move(function), operands);
  return std::move(operands[1]);
}

}  // namespace kiln::detail::ir
