#pragma once

#include <span>
#include <utility>

#include "api/scalars.hpp"
#include "ir/builder/builder.hpp"
#include "runtime/graph/recorder.hpp"

// The formulas of ir/builder/builder.hpp on handles, for composite operations.

namespace kiln::detail {

/// Records on the pending graph. The public functions have checked the element types, so only
/// shapes are checked here, and a mistake in them is the user's `ShapeError`.
template <>
struct ir::Builder<Handle> {
  static DType dtype(const Handle& x) { return ops::dtype(x); }
  static Handle constant(const Handle& /*peer*/, const Number& number, DType dtype) {
    return ops::constant(number, dtype);
  }
  static Handle map(ScalarOp op, DType result, std::span<Handle> operands);
  static Handle composite(op::Composite function, std::span<Handle> operands);
};

namespace ops {

using namespace ir::formula;

/// The operand that has the shape to which they all broadcast. Null if there is none.
const PendingNode* widest_of(std::span<const Handle> operands);

/// A scalar operation on operands of any shapes. Throws `ShapeError` if they do not broadcast.
Handle record_broadcast(op::Map map, DType result, std::span<Handle> operands);

/// The same, at less cost where one operand has the shape of the result. They are `alike` if it is
/// known that all but those of rank 0 have one shape.
template <std::size_t arity>
[[gnu::always_inline]] inline Handle record_map(op::Map map, DType result,
                                                std::span<Handle, arity> operands,
                                                bool alike = arity == 1) {
  const PendingNode* widest = operands[0].get();
  if (alike) {
#pragma GCC unroll 2
    for (std::size_t i = 1; i < arity; ++i) {
      if (widest->type.shape.empty()) widest = operands[i].get();
    }
  } else if (widest = widest_of(operands); widest == nullptr) {
    return record_broadcast(map, result, operands);
  }
  return runtime::record(map, result, *widest, operands);
}

/// `x` as a float function sees it, in its working type.
inline Handle widened_inexact(Handle x) {
  const DType type = working_type(inexact_type(dtype(x)));
  return cast(std::move(x), type);
}

/// `function` of a real `x`, or of both parts of a complex one.
template <class F>
Handle on_parts(const Handle& x, F function) {
  if (!is_complex(dtype(x))) return function(x);
  return map(Op::complex, function(map(Op::real, x)), function(map(Op::imag, x)));
}

}  // namespace ops
}  // namespace kiln::detail
