#pragma once

#include <algorithm>
#include <type_traits>

#include "step.hpp"

// Functions of two operands, either of which may be a C++ scalar. Every pair of types costs compile
// time, so most functions take only two tensors of one type, or a tensor and an `int` or a
// `double`.

namespace replay {

enum class Mixing : std::uint8_t { few_pairs, every_pair };

template <class S>
S scalar_as(std::complex<double> number) {
  if constexpr (kind_of<S> == complexes) {
    return S(number);
  } else {
    return static_cast<S>(number.real());
  }
}

template <Kinds kinds, class T, class U>
inline constexpr bool promotes_to = (std::max(kind_of<T>, kind_of<U>) & kinds) != 0;

/// `f(argument i)`, if that and a tensor of `T` are promoted to one of those kinds.
template <Kinds kinds, Mixing mixing, class T, class F>
Value with_scalar(const Step& s, std::size_t i, const F& f) {
#define REPLAY_SCALAR(S, name, usual)                                                    \
  if constexpr (promotes_to<kinds, T, S> && ((usual) || mixing == Mixing::every_pair)) { \
    if (s.type(i) == Type::name) return f(scalar_as<S>(s.scalar(i)));                    \
  }
  REPLAY_SCALAR(int, i32, true)
  REPLAY_SCALAR(double, f64, true)
  REPLAY_SCALAR(bool, boolean, false)
  REPLAY_SCALAR(std::int64_t, i64, false)
  REPLAY_SCALAR(float, f32, false)
  REPLAY_SCALAR(std::complex<double>, c128, false)
#undef REPLAY_SCALAR
  refuse(s.type(i));
}

/// Likewise for a tensor or a scalar.
template <Kinds kinds, Mixing mixing, class T, class F>
Value with_operand(const Step& s, std::size_t i, const F& f) {
  if (!s.is_tensor(i)) return with_scalar<kinds, mixing, T>(s, i, f);
  Value& y = s.value(i);
  if constexpr (mixing == Mixing::every_pair) {
    return with_type<kinds>(y.type, [&]<class U>() { return f(std::as_const(y.as<U>())); });
  } else if constexpr ((kind_of<T> & kinds) != 0) {
    return f(std::as_const(y.as<T>()));
  } else {
    refuse(y.type);
  }
}

/// `f(argument 0, argument 1)`, where the tensors are of those kinds.
template <Kinds kinds, Mixing mixing, class F>
Value with_pair(const Step& s, const F& f) {
  const std::size_t first = s.is_tensor(0) ? 0 : 1;
  return with_type<kinds>(s.value(first).type, [&]<class T>() {
    const kl::Tensor<T>& x = s.value(first).as<T>();
    if (first == 1)
      return with_scalar<kinds, Mixing::few_pairs, T>(s, 0, [&](auto a) { return f(a, x); });
    return with_operand<kinds, mixing, T>(s, 1, [&](const auto& b) { return f(x, b); });
  });
}

/// A row whose first arguments are `a` and `b`.
#define PAIR_ROW(name, kinds, mixing, ...)                                       \
  Row {                                                                          \
    #name, [](const Step& s) {                                                   \
      return with_pair<kinds, Mixing::mixing>(                                   \
          s, [&](const auto& a, const auto& b) { return result(__VA_ARGS__); }); \
    }                                                                            \
  }

}  // namespace replay
