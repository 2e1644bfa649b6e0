#include "codegen/llvm/maths/maths.hpp"

#include <numbers>

namespace kiln::detail::codegen::cpu {
namespace {

/// sin(pi x), from the nearest whole number.
Val sinpi(Val x) {
  const Val n = intrinsic("llvm.roundeven", {x});
  const Val y = call_library(ScalarOp::sin, {(x - n) * std::numbers::pi});
  const Val even = equal(intrinsic("llvm.floor", {n * 0.5}) * 2, n);
  return select(equal(x - n, 0), x * 0, select(even, y, -y));
}

Val cospi(Val x) {
  return sinpi(x.number(0.5) - abs(x - (intrinsic("llvm.roundeven", {x * 0.5}) * 2)));
}

}  // namespace

Val maths(ScalarOp op, const std::vector<Val>& operands) {
  const Val x = operands.front();
  switch (op) {
    case ScalarOp::rsqrt: return x.number(1) / intrinsic("llvm.sqrt", operands);
    case ScalarOp::sinpi: return sinpi(x);
    case ScalarOp::cospi: return cospi(x);
    case ScalarOp::tanpi: return sinpi(x) / cospi(x);
    default: return call_library(op, operands);
  }
}

}  // namespace kiln::detail::codegen::cpu
