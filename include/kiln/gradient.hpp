#pragma once

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/detail/lambda.hpp"

namespace kiln {
namespace detail {
namespace ops {
[[nodiscard]] KILN_API Handle stop_gradient(Handle x);
}  // namespace ops

/// One call of a function that is being differentiated.
class KILN_API Differentiation {
 public:
  Differentiation();
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;
  ~Differentiation();

  /// What the function gets in the place of an argument.
  [[nodiscard]] Handle follow(Handle argument);
  /// The gradient for each argument, in order. It may be called once.
  [[nodiscard]] std::vector<Handle> finish(const Handle& loss);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A function's result with its expressions as tensors, which can be assigned to.
template <class X>
[[nodiscard]] auto settled(X x) {
  if constexpr (TensorLike<X>) {
    return Tensor<value_t<X>>(std::move(x));
  } else {
    return x;
  }
}
template <class... Xs>
[[nodiscard]] auto settled(std::tuple<Xs...> xs) {
  return std::apply([](auto&... x) { return std::make_tuple(settled(std::move(x))...); }, xs);
}
template <class A, class B>
[[nodiscard]] auto settled(std::pair<A, B> xs) {
  return std::make_pair(settled(std::move(xs.first)), settled(std::move(xs.second)));
}

template <class X>
[[nodiscard]] Handle loss_of(const X& x) {
  if constexpr (TupleLike<X>) {
    return loss_of(std::get<0>(x));
  } else if constexpr (TensorLike<X>) {
    static_assert(is_float(dtype_in<X>), "grad takes a function that gives a real float tensor");
    return handle_of(x);
  } else {
    static_assert(TensorLike<X>, "grad takes a function that gives a tensor: leave out .item()");
    return {};
  }
}

/// Stops the build if a tensor of this type can have no derivative.
template <Leaf X>
consteval void check_differentiable() {
  if constexpr (TensorLike<X>) {
    static_assert(kind_of(dtype_in<X>) >= 2,
                  "integers and bools have no gradient: capture this tensor, or use kl::astype");
  }
}

template <class F, class... Xs>
[[nodiscard]] auto differentiate(F& function, const Xs&... xs) {
  Differentiation call;
  const auto follow = [&]<class X>(const X& x) {
    check_differentiable<X>();
    return leaf_like(x, call.follow(leaf_handle(x)));
  };
  const auto arguments = map_leaves("grad", follow, std::tie(xs...));
  auto value = std::apply([&](auto... x) { return settled(function(x...)); }, arguments);
  auto gradients = rebuild(arguments, call.finish(loss_of(value)));
  return std::make_tuple(std::move(value), std::move(gradients));
}

/// What `grad` and `value_and_grad` give.
template <class F, bool with_value>
class Differentiated {
 public:
  explicit Differentiated(F function) : function_(std::move(function)) {}

  template <class... Xs>
  [[nodiscard]] auto operator()(const Xs&... xs) const {
    if constexpr (!check_structures<Xs...>()) {
      return;
    } else if constexpr (with_value) {
      return differentiate(function_, xs...);
    } else {
      return std::get<1>(differentiate(function_, xs...));
    }
  }

 private:
  mutable F function_;  // it may have state, as the target of a `std::function` may
};

}  // namespace detail

/// The function that gives (`f(xs...)`, a tuple with its gradient for each of the `xs`). Each is a
/// tensor or a structure, which its gradient mirrors. `f` gives a scalar tensor, or a tuple of that
/// and any extra outputs. The tensors that it captures are constants.
template <class F>
[[nodiscard]] auto value_and_grad(F f) {
  return detail::Differentiated<F, true>(std::move(f));
}

/// The function that gives a tuple with the gradient of the scalar `f(xs...)` for each of the `xs`.
template <class F>
[[nodiscard]] auto grad(F f) {
  return detail::Differentiated<F, false>(std::move(f));
}

/// The value of `x`, as a constant for every gradient.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> stop_gradient(X&& x) {
  return detail::wrap<value_t<X>>(
      detail::ops::stop_gradient(detail::handle_of(std::forward<X>(x))));
}

}  // namespace kiln
