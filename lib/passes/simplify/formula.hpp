#pragma once

#include <vector>

#include "ir/graph.hpp"

// Element-wise formulas in ordinary notation, which add their nodes to a graph.

namespace kiln::detail::passes::formula {

/// A node of a graph that is being built.
struct Value {
  ir::Graph* graph = nullptr;
  ir::NodeId id = 0;

  [[nodiscard]] DType dtype() const { return (*graph)[id].type.dtype; }
  /// A constant of this value's float or complex type.
  [[nodiscard]] Value constant(double number) const;
};

/// Adds a scalar operation whose result type follows from its operands.
Value apply(ScalarOp op, const std::vector<Value>& operands);
/// Adds a `cast` or a `bitcast`, unless the value has the type already.
Value convert(ScalarOp op, Value x, DType to);

// C++ leaves open the order in which arguments are evaluated, and so the order of the nodes. It is
// the same on every run of one build, and the results do not depend on it.

#define KILN_UNARY(name, op) \
  inline Value name(Value x) { return apply(ScalarOp::op, {x}); }
#define KILN_BINARY(name, op)                                                 \
  inline Value name(Value a, Value b) { return apply(ScalarOp::op, {a, b}); } \
  inline Value name(Value a, double b) { return name(a, a.constant(b)); }     \
  inline Value name(double a, Value b) { return name(b.constant(a), b); }

KILN_UNARY(operator-, neg)
KILN_UNARY(operator!, bit_not)
KILN_UNARY(abs, abs)
KILN_UNARY(sqrt, sqrt)
KILN_UNARY(sin, sin)
KILN_UNARY(cos, cos)
KILN_UNARY(real, real)
KILN_UNARY(imag, imag)
KILN_BINARY(complex, complex)
KILN_BINARY(operator+, add)
KILN_BINARY(operator-, sub)
KILN_BINARY(operator*, mul)
KILN_BINARY(operator/, div)
KILN_BINARY(operator&, bit_and)
KILN_BINARY(operator|, bit_or)
KILN_BINARY(operator<, lt)
KILN_BINARY(equal, eq)
KILN_BINARY(min, min)
KILN_BINARY(max, max)
KILN_BINARY(atan2, atan2)
KILN_BINARY(hypot, hypot)
KILN_BINARY(copysign, copysign)

#undef KILN_UNARY
#undef KILN_BINARY

inline Value select(Value condition, Value a, Value b) {
  return apply(ScalarOp::select, {condition, a, b});
}
inline Value select(Value condition, double a, Value b) {
  return select(condition, b.constant(a), b);
}

}  // namespace kiln::detail::passes::formula
