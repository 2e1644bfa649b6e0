#include "codegen/llvm/builder/value.hpp"

#include <numeric>

#include "codegen/llvm/builder/builder.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

/// The one of three spellings that suits the value's element type.
template <class T>
T pick(Val a, T if_float, T if_signed, T if_unsigned) {
  if (is_float(a.element())) return if_float;
  return is_signed(a.element()) ? if_signed : if_unsigned;
}

Val binary(LLVMOpcode opcode, Val a, Operand b) {
  return a.with(LLVMBuildBinOp(a.builder->raw(), opcode, a.ref, b.like(a).ref, ""));
}

Val compare(Val a, Operand b, LLVMRealPredicate if_float, LLVMIntPredicate if_signed,
            LLVMIntPredicate if_unsigned) {
  LLVMBuilderRef raw = a.builder->raw();
  LLVMValueRef result = is_float(a.element())
                            ? LLVMBuildFCmp(raw, if_float, a.ref, b.like(a).ref, "")
                            : LLVMBuildICmp(raw, is_signed(a.element()) ? if_signed : if_unsigned,
                                            a.ref, b.like(a).ref, "");
  return {a.builder, result, {DType::boolean, a.lanes()}};
}

LLVMValueRef lane_number(Val a, Operand lane) {
  return lane.like({a.builder, nullptr, {DType::i32}}).ref;
}

}  // namespace

LLVMTypeRef Val::llvm_type() const { return builder->type(type); }
Val Val::number(double value) const { return builder->number(type, value); }
Val Val::bits(std::uint64_t bits) const { return builder->bits(type, bits); }

DType unsigned_type(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

DType signed_type(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::i8;
    case 2: return DType::i16;
    case 4: return DType::i32;
    default: return DType::i64;
  }
}

Val operator-(Val a) {
  return is_float(a.element()) ? a.with(LLVMBuildFNeg(a.builder->raw(), a.ref, ""))
                               : a.number(0) - a;
}
Val operator~(Val a) { return a.with(LLVMBuildNot(a.builder->raw(), a.ref, "")); }
Val operator+(Val a, Operand b) { return binary(pick(a, LLVMFAdd, LLVMAdd, LLVMAdd), a, b); }
Val operator-(Val a, Operand b) { return binary(pick(a, LLVMFSub, LLVMSub, LLVMSub), a, b); }
Val operator*(Val a, Operand b) { return binary(pick(a, LLVMFMul, LLVMMul, LLVMMul), a, b); }
Val operator/(Val a, Operand b) { return binary(pick(a, LLVMFDiv, LLVMSDiv, LLVMUDiv), a, b); }
Val operator&(Val a, Operand b) { return binary(LLVMAnd, a, b); }
Val operator|(Val a, Operand b) { return binary(LLVMOr, a, b); }
Val operator^(Val a, Operand b) { return binary(LLVMXor, a, b); }
Val operator<<(Val a, Operand b) { return binary(LLVMShl, a, b); }
Val operator>>(Val a, Operand b) {
  return binary(is_signed(a.element()) ? LLVMAShr : LLVMLShr, a, b);
}

Val equal(Val a, Operand b) { return compare(a, b, LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ); }
Val not_equal(Val a, Operand b) { return compare(a, b, LLVMRealUNE, LLVMIntNE, LLVMIntNE); }
Val operator<(Val a, Operand b) { return compare(a, b, LLVMRealOLT, LLVMIntSLT, LLVMIntULT); }
Val operator<=(Val a, Operand b) { return compare(a, b, LLVMRealOLE, LLVMIntSLE, LLVMIntULE); }
Val operator>(Val a, Operand b) { return compare(a, b, LLVMRealOGT, LLVMIntSGT, LLVMIntUGT); }
Val operator>=(Val a, Operand b) { return compare(a, b, LLVMRealOGE, LLVMIntSGE, LLVMIntUGE); }
Val is_nan(Val a) { return not_equal(a, a); }

Val select(Val condition, Val a, Operand b) {
  return a.with(LLVMBuildSelect(a.builder->raw(), condition.ref, a.ref, b.like(a).ref, ""));
}
Val at_most(Val a, Operand limit) { return select(limit.like(a) < a, limit.like(a), a); }
Val at_least(Val a, Operand limit) { return select(limit.like(a) > a, limit.like(a), a); }

Val intrinsic(std::string_view intrinsic, const std::vector<Val>& operands) {
  std::vector<LLVMValueRef> arguments;
  arguments.reserve(operands.size());
  for (const Val& operand : operands) arguments.push_back(operand.ref);
  const Val& first = operands.front();
  return first.with(first.builder->intrinsic(intrinsic, {first.llvm_type()}, arguments));
}
Val fma(Val a, Operand b, Operand c) { return intrinsic("llvm.fma", {a, b.like(a), c.like(a)}); }
Val abs(Val a) {
  return is_float(a.element()) ? intrinsic("llvm.fabs", {a}) : select(a < 0, -a, a);
}
Val copysign(Val size, Val sign) { return intrinsic("llvm.copysign", {size, sign}); }

Val reinterpret(Val a, DType to) {
  const Type type{to, a.lanes()};
  return {a.builder, LLVMBuildBitCast(a.builder->raw(), a.ref, a.builder->type(type), ""), type};
}

Val convert(Val a, DType to) {
  if (a.element() == to) return a;
  if (to == DType::boolean) return not_equal(a, 0);
  LLVMBuilderRef raw = a.builder->raw();
  const Val result{a.builder, nullptr, {to, a.lanes()}};
  LLVMTypeRef type = result.llvm_type();
  if (is_float(a.element())) {
    return result.with(
        pick(result, LLVMBuildFPCast, LLVMBuildFPToSI, LLVMBuildFPToUI)(raw, a.ref, type, ""));
  }
  const bool sign = is_signed(a.element());
  if (is_float(to))
    return result.with((sign ? LLVMBuildSIToFP : LLVMBuildUIToFP)(raw, a.ref, type, ""));
  return result.with(LLVMBuildIntCast2(raw, a.ref, type, sign ? 1 : 0, ""));
}

Val splat(Val a, int lanes) {
  if (a.lanes() == lanes) return a;
  const Type type{a.element(), lanes};
  const Val first = insert({a.builder, LLVMGetPoison(a.builder->type(type)), type}, 0, a);
  return permute(first, first, std::vector(lanes, 0));
}

Val extract(Val a, Operand lane) {
  if (a.lanes() == 1) return a;
  return {a.builder,
          LLVMBuildExtractElement(a.builder->raw(), a.ref, lane_number(a, lane), ""),
          {a.element()}};
}

Val insert(Val a, Operand lane, Val item) {
  if (a.lanes() == 1) return item;
  return a.with(
      LLVMBuildInsertElement(a.builder->raw(), a.ref, item.ref, lane_number(a, lane), ""));
}

Val permute(Val a, Val b, const std::vector<int>& pattern) {
  const int lanes = static_cast<int>(pattern.size());
  if (lanes == 1) return extract(pattern[0] < a.lanes() ? a : b, pattern[0] % a.lanes());
  if (a.lanes() == 1) {
    a = insert(splat(a, 2), 1, b);
    b = a;
  }
  LLVMTypeRef i32 = a.builder->type({DType::i32});
  std::vector<LLVMValueRef> mask;
  mask.reserve(lanes);
  for (const int from : pattern)
    mask.push_back(from < 0 ? LLVMGetPoison(i32) : LLVMConstInt(i32, from, 0));
  return {a.builder,
          LLVMBuildShuffleVector(a.builder->raw(), a.ref, b.ref,
                                 LLVMConstVector(mask.data(), lanes), ""),
          {a.element(), lanes}};
}

Val slice(Val a, int first, int count) {
  if (a.lanes() == 1) return splat(a, count);
  if (first == 0 && count == a.lanes()) return a;
  std::vector<int> pattern(count);
  for (int i = 0; i < count; ++i) pattern[i] = std::min(first + i, a.lanes() - 1);
  return permute(a, a, pattern);
}

Val concatenate(std::vector<Val> parts) {
  const int lanes = parts[0].lanes() * static_cast<int>(parts.size());
  while (parts.size() > 1) {
    if (parts.size() % 2 != 0) parts.push_back(parts.back());
    std::vector<int> both(std::size_t{2} * parts[0].lanes());
    std::iota(both.begin(), both.end(), 0);
    for (std::size_t i = 0; i < parts.size(); i += 2)
      parts[i / 2] = permute(parts[i], parts[i + 1], both);
    parts.resize(parts.size() / 2);
  }
  return slice(parts[0], 0, lanes);
}

Val any(Val a) {
  if (a.lanes() == 1) return a;
  return {a.builder,
          a.builder->intrinsic("llvm.vector.reduce.or", {a.llvm_type()}, {a.ref}),
          {DType::boolean}};
}

Val by_register(const std::vector<Val>& operands,
                const std::function<Val(const std::vector<Val>&)>& f) {
  const Val& first = operands.front();
  const int width = first.builder->machine().vector_bytes / size_of(first.element());
  std::vector<Val> results;
  for (int start = 0; start < first.lanes(); start += width) {
    std::vector<Val> registers;
    registers.reserve(operands.size());
    for (const Val& operand : operands) registers.push_back(slice(operand, start, width));
    results.push_back(f(registers));
  }
  return slice(concatenate(results), 0, first.lanes());
}

}  // namespace kiln::detail::codegen::cpu
