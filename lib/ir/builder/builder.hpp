#pragma once

#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "ir/typing/infer.hpp"
#include "kiln/detail/number.hpp"

// The one way to write a formula, whether a pass adds it to a graph or the front end records it:
// `select(x < 0, 0, fma(x, x, 1))`. The types of the results are inferred. Nothing promotes or
// contracts: the values have one element type and shapes that broadcast, and a C++ number becomes a
// constant of that type.
//
// C++ leaves open the order in which arguments are evaluated, and so the order of the nodes. It is
// the same on every run of one build, and the results do not depend on it.

namespace kiln::detail::ir {

/// Makes the nodes of a formula on values of type `V`. It is specialised for nodes of a `Graph` in
/// ir/builder/value.hpp, and for handles of the pending graph in api/arithmetic.hpp. Each has:
///
///     static DType dtype(const V& x);
///     static V constant(const V& peer, const Number& number, DType dtype);
///     static V map(ScalarOp op, DType result, std::span<V> operands);  // may move from them
///     static V composite(op::Composite function, std::span<V> operands);
///
/// It is a template and not an interface, because recording is on every program's hot path.
template <class V>
struct Builder;

template <class V>
concept Buildable = requires(const V& x) { Builder<V>::dtype(x); };

/// The operands of one operation: values, of which there is at least one, and C++ numbers.
template <class... Ts>
concept Terms = ((Buildable<Ts> || Scalar<Ts>) && ...) && (Buildable<Ts> || ...);

namespace formula {

using Op = ScalarOp;

/// The first of the terms that is not a C++ number.
template <class First, class... Rest>
const auto& first_value(const First& first, const Rest&... rest) {
  if constexpr (Buildable<First>) {
    return first;
  } else {
    return first_value(rest...);
  }
}

/// The terms as values.
template <class... Ts>
auto as_values(Ts&... terms) {
  const auto& peer = first_value(terms...);
  using V = std::remove_cvref_t<decltype(peer)>;
  const DType dtype = Builder<V>::dtype(peer);
  const auto as_value = [&]<class T>(T& term) -> V {
    if constexpr (Buildable<T>) {
      return std::move(term);
    } else {
      return Builder<V>::constant(peer, term, dtype);
    }
  };
  return std::array{as_value(terms)...};
}

/// Any scalar operation but `select`, `cast` and `bitcast`.
template <class... Ts>
  requires Terms<Ts...>
auto map(Op op, Ts... terms) {
  std::array operands = as_values(terms...);
  using B = Builder<typename decltype(operands)::value_type>;
  return B::map(op, result_dtype(op, B::dtype(operands[0])), operands);
}

template <Buildable V, class A, class B>
  requires Terms<A, B>
V select(V condition, A a, B b) {
  auto [chosen, other] = as_values(a, b);
  const DType dtype = Builder<V>::dtype(chosen);
  std::array operands{std::move(condition), std::move(chosen), std::move(other)};
  return Builder<V>::map(Op::select, dtype, operands);
}

/// `x` converted as by `astype`; itself if it has the type.
template <Buildable V>
V cast(V x, DType to) {
  if (Builder<V>::dtype(x) == to) return x;
  return Builder<V>::map(Op::cast, to, {&x, 1});
}

template <Buildable V>
V bitcast(V x, DType to) {
  if (Builder<V>::dtype(x) == to) return x;
  return Builder<V>::map(Op::bitcast, to, {&x, 1});
}

/// `float` for a 16-bit float, and any other type itself.
constexpr DType working_type(DType type) { return is_half(type) ? DType::f32 : type; }

/// `x` in its working type, so that a formula of several steps rounds to 16 bits only once.
template <Buildable V>
V widened(V x) {
  const DType type = working_type(Builder<V>::dtype(x));
  return cast(std::move(x), type);
}

template <Buildable V>
V operator-(V x) {
  return map(Op::neg, std::move(x));
}
template <Buildable V>
V operator~(V x) {
  return map(Op::bit_not, std::move(x));
}

template <class A, class B, class C>
  requires Terms<A, B, C>
auto fma(A a, B b, C c) {
  return map(Op::fma, std::move(a), std::move(b), std::move(c));
}

#define KILN_BINARY_FORMULA(name, op, first, second)         \
  template <class A, class B>                                \
    requires Terms<A, B>                                     \
  auto name(A a, B b) {                                      \
    return map(Op::op, std::move(first), std::move(second)); \
  }
KILN_BINARY_FORMULA(operator+, add, a, b)
KILN_BINARY_FORMULA(operator-, sub, a, b)
KILN_BINARY_FORMULA(operator*, mul, a, b)
KILN_BINARY_FORMULA(operator/, div, a, b)
KILN_BINARY_FORMULA(operator%, rem, a, b)
KILN_BINARY_FORMULA(operator&, bit_and, a, b)
KILN_BINARY_FORMULA(operator|, bit_or, a, b)
KILN_BINARY_FORMULA(operator^, bit_xor, a, b)
KILN_BINARY_FORMULA(operator<<, shl, a, b)
KILN_BINARY_FORMULA(operator>>, shr, a, b)
KILN_BINARY_FORMULA(operator<, lt, a, b)
KILN_BINARY_FORMULA(operator<=, le, a, b)
KILN_BINARY_FORMULA(operator>, lt, b, a)
KILN_BINARY_FORMULA(operator>=, le, b, a)
// C++20 would rewrite and reverse `==` and `!=`, so these two have names.
KILN_BINARY_FORMULA(equal, eq, a, b)
KILN_BINARY_FORMULA(differ, ne, a, b)
#undef KILN_BINARY_FORMULA

}  // namespace formula
}  // namespace kiln::detail::ir
