#include "codegen/llvm/arithmetic.hpp"

#include <cmath>

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/maths.hpp"
#include "ir/literal.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

int width(Val a) { return 8 * size_of(a.element()); }

LLVMTypeRef half_type(Val a) {
  return a.builder->shaped(LLVMHalfTypeInContext(a.builder->context()), a.lanes());
}

Val widen_half(Val a) {
  if (a.element() == DType::bf16) {
    return reinterpret(convert(reinterpret(a, DType::u16), DType::u32) << 16, DType::f32);
  }
  return convert(a.with(LLVMBuildBitCast(a.builder->raw(), a.ref, half_type(a), "")), DType::f32);
}

Val round_to_half(Val a, DType to) {
  if (to == DType::f16) {
    return reinterpret(a.with(LLVMBuildFPTrunc(a.builder->raw(), a.ref, half_type(a), "")), to);
  }
  const Val bits = reinterpret(a, DType::u32);
  const Val rounded = select(is_nan(a), bits | 0x400000, bits + 0x7fff + ((bits >> 16) & 1));
  return reinterpret(convert(rounded >> 16, DType::u16), to);
}

/// LLVM has an intrinsic for this, but takes its vectors apart lane by lane.
Val saturate(Val a, DType to) {
  const ir::Literal lowest = ir::Literal::lowest(to);
  const double too_high = std::ldexp(1.0, (8 * size_of(to)) - (is_signed(to) ? 1 : 0));
  const Val whole = convert(at_least(a, lowest.as_double()), to);
  const Val capped = select(a >= too_high, whole.bits(ir::Literal::highest(to).bits), whole);
  return select(is_nan(a), whole.number(0), capped);
}

Val cast(Val a, DType to) {
  if (a.element() == to) return a;
  if (is_half(a.element())) a = widen_half(a);
  if (is_half(to)) return round_to_half(convert(a, DType::f32), to);
  return is_float(a.element()) && is_integer(to) ? saturate(a, to) : convert(a, to);
}

Val bitcast(Val a, DType to) {
  return a.element() == DType::boolean || to == DType::boolean ? convert(a, to)
                                                               : reinterpret(a, to);
}

Val quotient(Val a, Val b) {
  Val traps = equal(b, 0);
  if (is_signed(a.element())) {
    traps = traps | (equal(b, -1) & equal(a, a.bits(ir::Literal::lowest(a.element()).bits)));
  }
  const Val divisor = select(traps, b.number(1), b);
  // Vector units divide only floats. One that holds both operands with room to spare never rounds
  // a quotient up to the next integer. LLVM itself turns a constant divisor into a product.
  const bool as_float = a.lanes() > 1 && width(a) <= 32 && LLVMIsConstant(b.ref) == 0;
  const DType wide = width(a) == 32 ? DType::f64 : DType::f32;
  const Val result =
      as_float ? convert(convert(a, wide) / convert(divisor, wide), a.element()) : a / divisor;
  return select(equal(b, 0), a.number(0), result);
}

Val integer_remainder(Val a, Val b) {
  return select(equal(b, 0), a.number(0), a - (quotient(a, b) * b));
}

Val multiply_high(Val a, Val b) {
  LLVMBuilderRef raw = a.builder->raw();
  LLVMTypeRef wide =
      a.builder->shaped(LLVMIntTypeInContext(a.builder->context(), 2 * width(a)), a.lanes());
  const auto widen = [&](Val x) { return LLVMBuildZExt(raw, x.ref, wide, ""); };
  LLVMValueRef product = LLVMBuildMul(raw, widen(a), widen(b), "");
  LLVMValueRef high = LLVMBuildLShr(raw, product, widen(a.number(width(a))), "");
  return a.with(LLVMBuildTrunc(raw, high, a.llvm_type(), ""));
}

Val shift(ScalarOp op, Val a, Val b) {
  const Val count = reinterpret(b, unsigned_type(b.element()));
  if (op == ScalarOp::shr && is_signed(a.element())) return a >> at_most(count, width(a) - 1);
  return select(count < width(a), op == ScalarOp::shl ? a << count : a >> count, 0);
}

/// Squares and multiplies until every lane has used up its exponent.
Val integer_power(Val a, Val b) {
  const Variable result(a.number(1));
  const Variable square(a);
  const Variable rest(reinterpret(abs(b), unsigned_type(b.element())));
  a.builder->repeat([&] {
    result.set(select(not_equal(rest.get() & 1, 0), result.get() * square.get(), result.get()));
    square.set(square.get() * square.get());
    rest.set(rest.get() >> 1);
    return any(not_equal(rest.get(), 0));
  });
  return select((b >= 0) | equal(abs(a), 1), result.get(), 0);
}

/// `chosen` already is `a` where that is NaN. The test of `b` is free where `b` is a constant, and
/// off the critical path where `a` accumulates.
Val propagate_nan(Val chosen, Val b) {
  return is_float(b.element()) ? select(is_nan(b), b, chosen) : chosen;
}

}  // namespace

Val compute(ScalarOp op, DType result, const std::vector<Val>& operands) {
  const Val a = operands.front();
  const Val b = operands.size() > 1 ? operands[1] : a;
  const bool floating = is_float(result);
  switch (op) {
    case ScalarOp::cast: return cast(a, result);
    case ScalarOp::bitcast: return bitcast(a, result);
    case ScalarOp::select: return select(a, b, operands[2]);
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return abs(a);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return floating ? a / b : quotient(a, b);
    case ScalarOp::rem: return floating ? maths(op, operands) : integer_remainder(a, b);
    case ScalarOp::pow: return floating ? maths(op, operands) : integer_power(a, b);
    case ScalarOp::fma: return fma(a, b, operands[2]);
    case ScalarOp::mul_hi: return multiply_high(a, b);
    case ScalarOp::min: return propagate_nan(at_most(a, b), b);
    case ScalarOp::max: return propagate_nan(at_least(a, b), b);
    case ScalarOp::bit_not: return ~a;
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::shl:
    case ScalarOp::shr: return shift(op, a, b);
    case ScalarOp::popcount: return intrinsic("llvm.ctpop", operands);
    case ScalarOp::eq: return equal(a, b);
    case ScalarOp::ne: return not_equal(a, b);
    case ScalarOp::lt: return a < b;
    case ScalarOp::le: return a <= b;
    case ScalarOp::sqrt: return intrinsic("llvm.sqrt", operands);
    case ScalarOp::floor: return intrinsic("llvm.floor", operands);
    case ScalarOp::ceil: return intrinsic("llvm.ceil", operands);
    case ScalarOp::trunc: return intrinsic("llvm.trunc", operands);
    case ScalarOp::round: return intrinsic("llvm.roundeven", operands);
    case ScalarOp::copysign: return copysign(a, b);
    default: return maths(op, operands);
  }
}

}  // namespace kiln::detail::codegen::cpu
