#pragma once

#include "kiln/expression.hpp"

// Operands are tensors, expressions or C++ scalars. They broadcast, and are promoted to one type.

/// Defines `name(x)` as an element-wise function.
#define KILN_UNARY(name, function)                                               \
  template <TensorLike X>                                                        \
  [[nodiscard]] auto name(X&& x) {                                               \
    return detail::elementwise<detail::Function::function>(static_cast<X&&>(x)); \
  }

/// Defines `name(a, b)` as an element-wise function.
#define KILN_BINARY(name, function)                                              \
  template <class A, class B>                                                    \
    requires detail::Operands<A, B>                                              \
  [[nodiscard]] auto name(A&& a, B&& b) {                                        \
    return detail::elementwise<detail::Function::function>(static_cast<A&&>(a),  \
                                                           static_cast<B&&>(b)); \
  }

namespace kiln {

/// The same values.
KILN_UNARY(operator+, positive)
/// The negated values. Integers wrap.
KILN_UNARY(operator-, negative)
/// The complement of each integer's bits, or the opposite of each bool.
KILN_UNARY(operator~, invert)
/// Whether each element is zero.
KILN_UNARY(operator!, logical_not)

/// The sum. An unnamed float product on either side becomes part of an FMA. Of bools, "or".
KILN_BINARY(operator+, add)
/// The difference, which contracts as a sum does.
KILN_BINARY(operator-, subtract)
/// The product. Of bools, "and".
KILN_BINARY(operator*, multiply)
/// The quotient. Integers truncate as in C++; `x / 0` is 0 and `MIN / -1` is `MIN`.
KILN_BINARY(operator/, divide)
/// The remainder with the sign of `a`, as `fmod`. For integers `x % 0` is 0.
KILN_BINARY(operator%, fmod)
/// The bits that are set in both.
KILN_BINARY(operator&, bitwise_and)
/// The bits that are set in either.
KILN_BINARY(operator|, bitwise_or)
/// The bits that are set in exactly one.
KILN_BINARY(operator^, bitwise_xor)
/// `a` shifted left. A count that is negative, or the width or more, shifts every bit out.
KILN_BINARY(operator<<, left_shift)
/// `a` shifted right, keeping its sign. Counts are as for `<<`.
KILN_BINARY(operator>>, right_shift)
/// Whether both are nonzero. Both are always computed.
KILN_BINARY(operator&&, logical_and)
/// Whether either is nonzero. Both are always computed.
KILN_BINARY(operator||, logical_or)
/// Whether they are equal. Integers of any two types compare exactly, here and below.
KILN_BINARY(operator==, equal)
/// Whether they differ.
KILN_BINARY(operator!=, not_equal)
/// Whether `a` is less.
KILN_BINARY(operator<, less)
/// Whether `a` is less or equal.
KILN_BINARY(operator<=, less_equal)
/// Whether `a` is greater.
KILN_BINARY(operator>, greater)
/// Whether `a` is greater or equal.
KILN_BINARY(operator>=, greater_equal)

// These explain a tuple as an operand.
#define KILN_NO_TUPLE(op)                                   \
  template <int = 0>                                        \
  void operator op(detail::Anything, detail::TupleOperand); \
  template <int = 0>                                        \
  void operator op(detail::TupleOperand, detail::AnyOperand);
KILN_NO_TUPLE(+)
KILN_NO_TUPLE(-)
KILN_NO_TUPLE(*)
KILN_NO_TUPLE(/)
KILN_NO_TUPLE(%)
KILN_NO_TUPLE(&)
KILN_NO_TUPLE(|)
KILN_NO_TUPLE(^)
KILN_NO_TUPLE(<<)
KILN_NO_TUPLE(>>)
KILN_NO_TUPLE(&&)
KILN_NO_TUPLE(||)
KILN_NO_TUPLE(==)
KILN_NO_TUPLE(!=)
KILN_NO_TUPLE(<)
KILN_NO_TUPLE(<=)
KILN_NO_TUPLE(>)
KILN_NO_TUPLE(>=)
#undef KILN_NO_TUPLE
template <int = 0>
void operator+(detail::TupleOperand);
template <int = 0>
void operator-(detail::TupleOperand);
template <int = 0>
void operator~(detail::TupleOperand);
template <int = 0>
void operator!(detail::TupleOperand);

}  // namespace kiln
