#include "api/arithmetic.hpp"

#include "runtime/graph/tape.hpp"

namespace kiln::detail::ir {

Handle Builder<Handle>::map(ScalarOp op, DType result, std::span<Handle> operands) {
  switch (operands.size()) {
    case 1: return ops::record_map({op}, result, operands.first<1>());
    case 2: return ops::record_map({op}, result, operands.first<2>());
    default: return ops::record_map({op}, result, operands.first<3>());
  }
}

Handle Builder<Handle>::composite(op::Composite function, std::span<Handle> operands) {
  runtime::Tape::note_composite(std::move(function), operands);
  return std::move(operands[1]);
}

}  // namespace kiln::detail::ir

namespace kiln::detail::ops {

const PendingNode* widest_of(std::span<const Handle> operands) {
  const PendingNode* widest = operands[0].get();
  for (const Handle& operand : operands.subspan(1)) {
    if (broadcasts_to(shape(operand), widest->type.shape)) continue;
    if (!broadcasts_to(widest->type.shape, shape(operand))) return nullptr;
    widest = operand.get();
  }
  return widest;
}

Handle record_broadcast(op::Map map, DType result, std::span<Handle> operands) {
  ir::Type type{result, shape(operands[0])};
  for (const Handle& operand : operands.subspan(1))
    type.shape = common_shape(ir::info(map.op).name, type.shape, shape(operand));
  return runtime::record(map, type, operands);
}

}  // namespace kiln::detail::ops
