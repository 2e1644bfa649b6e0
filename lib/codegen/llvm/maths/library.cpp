#include <fmt/core.h>

#include <string>

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/functions.hpp"
#include "ir/scalar_ops.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

std::string scalar_name(ScalarOp op, DType dtype) {
  // Plain lgamma writes a global, for which threads would race.
  return fmt::format("{}{}{}", op == ScalarOp::rem ? "fmod" : ir::info(op).name,
                     dtype == DType::f32 ? "f" : "", op == ScalarOp::lgamma ? "_r" : "");
}

/// The name under the x86-64 vector function ABI.
std::string vector_name(ScalarOp op, DType dtype, int vector_bytes) {
  char isa = 'b';
  if (vector_bytes >= 32) isa = vector_bytes == 64 ? 'e' : 'd';
  return fmt::format("_ZGV{}N{}{}_{}", isa, vector_bytes / size_of(dtype),
                     std::string(ir::info(op).arity, 'v'), scalar_name(op, dtype));
}

Val call(const std::string& name, ScalarOp op, const std::vector<Val>& operands) {
  const Val& first = operands.front();
  Builder& builder = *first.builder;
  std::vector<LLVMValueRef> arguments;
  arguments.reserve(operands.size() + 1);
  for (const Val& operand : operands) arguments.push_back(operand.ref);
  if (op == ScalarOp::lgamma) arguments.push_back(builder.stack(builder.type({DType::i32})));
  return first.with(builder.call(name, first.llvm_type(), arguments));
}

/// A loop, which compiles far sooner than a call for each lane.
Val call_by_lane(ScalarOp op, const std::vector<Val>& operands) {
  const Val& first = operands.front();
  const std::string name = scalar_name(op, first.element());
  if (first.lanes() == 1) return call(name, op, operands);

  const Variable result(first);
  const Variable lane(first.builder->number({DType::i32}, 0));
  first.builder->repeat([&] {
    std::vector<Val> items;
    items.reserve(operands.size());
    for (const Val& operand : operands) items.push_back(extract(operand, lane.get()));
    const Val item = call(name, op, items);
    result.set(insert(result.get(), lane.get(), item));
    lane.set(lane.get() + 1);
    return lane.get() < first.lanes();
  });
  return result.get();
}

}  // namespace

Val call_library(ScalarOp op, const std::vector<Val>& operands) {
  const Machine& machine = operands.front().builder->machine();
  const std::string name = vector_name(op, operands.front().element(), machine.vector_bytes);
  if (!machine.is_x86 || maths_symbol(name) == nullptr) return call_by_lane(op, operands);
  return by_register(operands,
                     [&](const std::vector<Val>& parts) { return call(name, op, parts); });
}

}  // namespace kiln::detail::codegen::cpu
