#pragma once

#include <utility>

#include "api/scalars.hpp"

// Formulas on handles, for composite operations. Nothing here promotes or contracts: the handles
// have one type and shapes that broadcast, and a C++ number becomes a constant of that type.

namespace kiln::detail::ops {

using Op = ScalarOp;

/// An operand in a formula.
struct Value : Term {
  Value(Handle handle) : Term(std::move(handle)) {}
  template <Scalar S>
  Value(S fixed) : Term(Number(fixed)) {}
};

Handle map(Op operation, Handle x);
Handle map(Op operation, Value a, Value b);
Handle fma(Value a, Value b, Value c);
/// `a` or `b` is a handle.
Handle select(Handle condition, Value a, Value b);

/// `x` converted as by `astype`; itself if it has the type.
Handle cast(Handle x, DType type);
Handle bitcast(Handle x, DType type);

/// `float` for a 16-bit float, and any other type itself.
constexpr DType working_type(DType type) { return is_half(type) ? DType::f32 : type; }

/// `x` in its working type, so that a formula of several steps rounds to 16 bits only once.
inline Handle widened(Handle x) {
  const DType type = working_type(dtype(x));
  return cast(std::move(x), type);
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

inline Handle operator-(Handle x) { return map(Op::neg, std::move(x)); }
inline Handle operator~(Handle x) { return map(Op::bit_not, std::move(x)); }

#define KILN_OPERATOR(symbol, name, first, second)             \
  inline Handle operator symbol(Value a, Value b) {            \
    return map(Op::name, std::move(first), std::move(second)); \
  }
KILN_OPERATOR(+, add, a, b)
KILN_OPERATOR(-, sub, a, b)
KILN_OPERATOR(*, mul, a, b)
KILN_OPERATOR(/, div, a, b)
KILN_OPERATOR(%, rem, a, b)
KILN_OPERATOR(&, bit_and, a, b)
KILN_OPERATOR(|, bit_or, a, b)
KILN_OPERATOR(^, bit_xor, a, b)
KILN_OPERATOR(<<, shl, a, b)
KILN_OPERATOR(>>, shr, a, b)
KILN_OPERATOR(<, lt, a, b)
KILN_OPERATOR(<=, le, a, b)
KILN_OPERATOR(>, lt, b, a)
KILN_OPERATOR(>=, le, b, a)
#undef KILN_OPERATOR

// C++20 would rewrite and reverse `==` and `!=`, so these two have names.
inline Handle equal(Value a, Value b) { return map(Op::eq, std::move(a), std::move(b)); }
inline Handle differ(Value a, Value b) { return map(Op::ne, std::move(a), std::move(b)); }

}  // namespace kiln::detail::ops
