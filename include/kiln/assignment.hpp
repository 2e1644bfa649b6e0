#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "kiln/detail/wrap.hpp"
#include "kiln/expression.hpp"
#include "kiln/selection.hpp"

// Compound assignments. The target keeps its type and its shape, and no other tensor changes.

namespace kiln {
namespace detail {

/// `target = result`, converted to the target's type. Throws `ShapeError` if the shapes differ.
KILN_API void assign_in_place(Function function, Handle& target, DType dtype, Handle result);

/// The value of `x op y`, which must be of x's kind. Return types are deduced here and below, so
/// that clang traces a failed assertion to the user's line.
template <Function function, class T, class Y>
[[nodiscard]] auto combined(Tensor<T> x, Y&& y) {
  auto result = elementwise<function>(std::move(x), std::forward<Y>(y));
  static_assert(kind_of(dtype_in<decltype(result)>) == kind_of(dtype_of<T>),
                "a compound assignment keeps the tensor's type: convert with kl::astype");
  return handle_of(std::move(result));
}

/// An operand's rank. An unnamed product is not recorded for it, so it can still be contracted.
template <class Y>
[[nodiscard]] std::size_t rank_of(std::remove_reference_t<Y>& y) {
  if constexpr (operation_count<Y> > 0) {
    const auto [recorded, shape] = Y::outline(y);
    return (recorded != nullptr ? shape_of(recorded->value) : *shape).size();
  } else if constexpr (TensorLike<Y>) {
    return static_cast<std::size_t>(y.ndim());
  } else {
    return 0;
  }
}

template <Function function, class T, class Y>
auto& compound(Tensor<T>& x, Y&& y) {
  Handle result = combined<function>(x, std::forward<Y>(y));
  assign_in_place(function, Access::slot(x), dtype_of<T>, std::move(result));
  return x;
}

template <Function function, class T, class Y>
auto compound(Selection<Tensor<T>, true>&& x, Y&& y) {
  if constexpr (is_selection<std::remove_cvref_t<Y>>) {
    if (Handle all = x.template unmasked<Y>(y)) {
      return std::move(x).update(0, [&](Tensor<T> old) {
        return combined<function>(std::move(old), wrap<value_t<Y>>(std::move(all)));
      });
    }
  } else if constexpr (operation_count<Y> > 0) {
    if (Access::selected(x).has_mask_of(Y::outline(y).shape)) {
      std::move(x) = elementwise<function>(Selection<Tensor<T>, true>(x), std::forward<Y>(y));
      return;
    }
  }
  std::move(x).update(rank_of<Y>(y), [&](Tensor<T> old) {
    return combined<function>(std::move(old), std::forward<Y>(y));
  });
}

/// A non-const `Tensor` variable, or `x(...)` written directly on one.
template <class X>
concept Writable = std::is_same_v<X, Selection<Tensor<value_t<X>>, true>> ||
                   (std::is_lvalue_reference_v<X> &&
                    std::is_convertible_v<std::remove_reference_t<X>*, Tensor<value_t<X>>*>);

}  // namespace detail

// clang-format off
#define KILN_COMPOUND(name, function)                                                       \
  template <detail::Writable X, detail::Operand Y>                                          \
  decltype(auto) name(X&& x, Y&& y) {                                                       \
    return detail::compound<detail::Function::function>(std::forward<X>(x),                 \
                                                        std::forward<Y>(y));                \
  }                                                                                         \
  template <int = 0>                                                                        \
  void name(detail::AnyOperand, detail::TupleOperand);                                      \
  template <TensorLike X, detail::Operand Y>                                                \
    requires(!detail::Writable<X>)                                                          \
  void name(X&&, Y&&) = delete /* immutable: declare `kl::Tensor r`, not `auto r` */
// clang-format on

/// `x = x + y`.
KILN_COMPOUND(operator+=, add);
/// `x = x - y`.
KILN_COMPOUND(operator-=, subtract);
/// `x = x * y`.
KILN_COMPOUND(operator*=, multiply);
/// `x = x / y`.
KILN_COMPOUND(operator/=, divide);
/// `x = x % y`.
KILN_COMPOUND(operator%=, fmod);
/// `x = x & y`.
KILN_COMPOUND(operator&=, bitwise_and);
/// `x = x | y`.
KILN_COMPOUND(operator|=, bitwise_or);
/// `x = x ^ y`.
KILN_COMPOUND(operator^=, bitwise_xor);
/// `x = x << y`.
KILN_COMPOUND(operator<<=, left_shift);
/// `x = x >> y`.
KILN_COMPOUND(operator>>=, right_shift);

#undef KILN_COMPOUND

/// `x += 1`.
template <detail::Writable X>
decltype(auto) operator++(X&& x) {
  return std::forward<X>(x) += 1;
}
/// `x -= 1`.
template <detail::Writable X>
decltype(auto) operator--(X&& x) {
  return std::forward<X>(x) -= 1;
}
/// `x += 1`, giving the old value.
template <detail::Writable X>
Tensor<value_t<X>> operator++(X&& x, int) {
  Tensor<value_t<X>> old = x;
  ++std::forward<X>(x);
  return old;
}
/// `x -= 1`, giving the old value.
template <detail::Writable X>
Tensor<value_t<X>> operator--(X&& x, int) {
  Tensor<value_t<X>> old = x;
  --std::forward<X>(x);
  return old;
}

}  // namespace kiln
