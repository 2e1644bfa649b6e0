#pragma once

#include <concepts>
#include <tuple>

#include "kiln/detail/element.hpp"

// Parameters of overloads that exist only to explain a mistake. The call selects the overload, and
// then fails at a deleted constructor, whose line the compiler quotes. Were the overload itself
// deleted, clang would go on to list every other candidate.
//
// Such an overload must lose to any that a program declares for the same arguments. So each of its
// parameters takes a conversion, and it is a template, which loses a tie. That is `template <int>`
// because `f<T>` must not name it. The deleted destructors stop a type that converts to everything.

namespace kiln::detail {

/// An argument that is not at fault.
struct Anything {
  template <class X>
  Anything(const X& /*argument*/) {}
};

/// The same, if it is a tensor, an expression or a C++ scalar.
struct AnyOperand {
  template <class X>
    requires Scalar<X> || requires { typename X::kiln_element_type; }
  AnyOperand(const X& /*argument*/) {}
};

/// A tuple where a tensor belongs, most often the result of `grad`.
struct TupleOperand {
  template <class... Xs>
  TupleOperand(const std::tuple<Xs...>&) = delete;  // unpack the tuple: auto [g] = kl::grad(f)(x)
  ~TupleOperand() = delete;
};

/// A tensor or an expression whose elements are not of the type `T`.
template <class T>
struct OtherType {
  template <class X>
    requires(!std::same_as<typename X::kiln_element_type, T>)
  OtherType(const X&) = delete;  // types differ: assign kl::astype<T>(x) or kl::zeros<T>(shape)
  ~OtherType() = delete;
};

/// An operand where `min` and `max` take axes.
struct SecondOperand {
  template <std::convertible_to<AnyOperand> X>
  SecondOperand(const X&) = delete;  // min and max reduce: use kl::minimum or kl::maximum(a, b)
  ~SecondOperand() = delete;
};

/// A `bool` where a reduction takes options.
struct BareKeepdims {
  template <std::same_as<bool> B>
  BareKeepdims(B) = delete;  // write kl::keepdims or {.keepdims = flag}, not a bare bool
  ~BareKeepdims() = delete;
};

}  // namespace kiln::detail
