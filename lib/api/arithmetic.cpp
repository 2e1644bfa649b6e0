#include "api/arithmetic.hpp"

#include "runtime/graph/tape.hpp"

namespace kiln::detail::ir {

Handle Builder<Handle>::map(ScalarOp op, DType result, std::span<Handle> operands) {
  const Type* largest = &runtime::type_of(operands[0]);
  bool is_contained = true;
  for (const Handle& operand : operands.subspan(1)) {
    const Type& other = runtime::type_of(operand);
    if (ops::broadcasts_to(other.shape, largest->shape)) continue;
    is_contained = is_contained && ops::broadcasts_to(largest->shape, other.shape);
    largest = &other;
  }
  if (is_contained && largest->dtype == result)
    return runtime::record(op::Map{op}, *largest, operands);

  Type type{result, ops::shape(operands[0])};
  for (const Handle& operand : operands.subspan(1))
    type.shape = ops::common_shape(info(op).name, type.shape, ops::shape(operand));
  return runtime::record(op::Map{op}, type, operands);
}

Handle Builder<Handle>::composite(op::Composite function, std::span<Handle> operands) {
  runtime::Tape::note_composite(std::move(function), operands);
  return std::move(operands[1]);
}

}  // namespace kiln::detail::ir
