#include "codegen/llvm/maths/maths.hpp"

#include <cmath>
#include <optional>

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/functions.hpp"
#include "codegen/llvm/maths/steps.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

/// Whether the inline version of a function beats the library's on this processor.
bool is_inlined(ScalarOp op, DType dtype, const Machine& machine) {
  if (!machine.has_fma()) return false;
  const bool x86_f32 = machine.is_x86 && dtype == DType::f32;
  switch (op) {
    case ScalarOp::erf: return x86_f32;
    // Refining AVX2's rougher estimate takes longer than a root and a division do.
    case ScalarOp::rsqrt: return x86_f32 && machine.has_avx512();
    case ScalarOp::ldexp: return machine.has_avx512();
    default: return true;
  }
}

std::optional<Val> faster_inline(ScalarOp op, const std::vector<Val>& operands) {
  const Val x = operands.front();
  if (!is_inlined(op, x.element(), x.builder->machine())) return std::nullopt;
  switch (op) {
    case ScalarOp::exp: return exp(x);
    case ScalarOp::exp2: return exp2(x);
    case ScalarOp::tanh: return tanh(x);
    case ScalarOp::log: return log(x);
    case ScalarOp::sin: return sin(x);
    case ScalarOp::cos: return cos(x);
    case ScalarOp::erf: return erf(x);
    case ScalarOp::rsqrt: return rsqrt(x);
    case ScalarOp::ldexp: return avx512("mask.scalef", {x, convert(operands[1], x.element())});
    default: return std::nullopt;
  }
}

Val quieted(Val x) { return select(is_nan(x), x.number(NAN), x); }

}  // namespace

bool is_polynomial(ScalarOp op, Type type, const Machine& machine) {
  const bool is_series = op == ScalarOp::exp || op == ScalarOp::exp2 || op == ScalarOp::tanh ||
                         op == ScalarOp::log || op == ScalarOp::erf;
  return is_series && is_inlined(op, type.element, machine) &&
         type.lanes * size_of(type.element) == machine.vector_bytes;
}

Val maths(ScalarOp op, const std::vector<Val>& operands) {
  if (const std::optional<Val> result = faster_inline(op, operands)) return *result;
  const Val x = operands.front();
  switch (op) {
    // The library lacks these.
    case ScalarOp::rsqrt: return x.number(1) / intrinsic("llvm.sqrt", operands);
    case ScalarOp::sinpi: return sinpi(x);
    case ScalarOp::cospi: return cospi(x);
    case ScalarOp::tanpi: return sinpi(x) / cospi(x);
    // These two can ignore a NaN, but the library does not ignore a signalling one.
    case ScalarOp::pow:
    case ScalarOp::hypot: return call_library(op, {quieted(x), quieted(operands[1])});
    default: return call_library(op, operands);
  }
}

}  // namespace kiln::detail::codegen::cpu
