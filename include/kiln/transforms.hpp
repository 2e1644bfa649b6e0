#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "kiln/gradient.hpp"

// Transformations of functions. They nest in any order with each other and with `grad`.

namespace kiln {
namespace detail {
namespace ops {

/// The tangents of what the function gives.
[[nodiscard]] KILN_API std::vector<Handle> jvp(Lambda f, std::vector<Handle> primals,
                                               std::vector<Handle> tangents);
using Pullback = std::function<std::vector<Handle>(std::vector<Handle>)>;
[[nodiscard]] KILN_API Pullback vjp(Lambda f, std::vector<Handle> primals);
[[nodiscard]] KILN_API std::vector<Handle> vmap(Lambda f, std::vector<Handle> stacks);
[[nodiscard]] KILN_API Handle jacobian(Lambda f, Handle x);
[[nodiscard]] KILN_API std::vector<Handle> checkpoint(Lambda f, std::vector<Handle> arguments);

}  // namespace ops

/// Calls `f` with a variable for each element of a tuple.
template <class F, class Tuple>
[[nodiscard]] auto call_with(F& f, Tuple arguments) {
  return std::apply([&](auto&... xs) { return settled(f(xs...)); }, arguments);
}

template <class F, class... Xs>
using called_t =
    decltype(call_with(std::declval<F&>(), std::declval<rebuilt_t<std::tuple<Xs...>>>()));

/// Stops the build, with one short message, unless `f` takes these structures and gives one.
template <class F, class... Xs>
consteval bool check_function() {
  if constexpr (check_structures<Xs...>()) {
    constexpr bool takes = std::is_invocable_v<F&, rebuilt_t<Xs>&...>;
    static_assert(takes, "the function must take a parameter for each of these arguments");
    if constexpr (takes) {
      constexpr bool gives = is_structure<std::invoke_result_t<F&, rebuilt_t<Xs>&...>>;
      static_assert(gives, "the function must give a tensor or a structure: leave out .item()");
      return gives;
    }
  }
  return false;
}

/// A function of structures as one of lists. It keeps its result, to rebuild others like it.
template <class F, class... Xs>
class Flattened {
 public:
  explicit Flattened(F& function, const Xs&... xs) : function_(function), arguments_(xs...) {}

  std::vector<Handle> operator()(std::span<const Handle> values) const {
    const auto given = call_with(function_, rebuild(arguments_, {values.begin(), values.end()}));
    std::vector<Handle> results = handles_of(given);
    result_.emplace(rebuild(given, results));
    return results;
  }
  [[nodiscard]] const auto& result() const { return *result_; }

 private:
  F& function_;
  std::tuple<const Xs&...> arguments_;
  mutable std::optional<rebuilt_t<called_t<F, Xs...>>> result_;
};

/// The values of structures whose tensors must all have derivatives.
template <class... Xs>
[[nodiscard]] std::vector<Handle> primals_of(const Xs&... xs) {
  std::vector<Handle> values;
  const auto add = [&]<class X>(const X& x) {
    check_differentiable<X>();
    values.push_back(leaf_handle(x));
  };
  for_each_leaf("", add, std::tie(xs...));
  return values;
}

/// What `vmap` and `checkpoint` give.
template <class F, std::vector<Handle> (&transform)(Lambda, std::vector<Handle>)>
class Traced {
 public:
  explicit Traced(F function) : function_(std::move(function)) {}

  template <class... Xs>
  [[nodiscard]] auto operator()(const Xs&... xs) const {
    if constexpr (check_function<F, Xs...>()) {
      const Flattened flat(function_, xs...);
      std::vector<Handle> results = transform(flat, handles_of(xs...));
      return rebuild(flat.result(), std::move(results));
    }
  }

 private:
  mutable F function_;
};

}  // namespace detail

/// Forward mode. Gives (`f(primals...)`, its derivative along the `tangents`), which are two
/// structures alike. Both arguments are tuples, with a structure for each parameter of `f`.
template <class F, class... Xs, class... Ts>
[[nodiscard]] auto jvp(F&& f, const std::tuple<Xs...>& primals, const std::tuple<Ts...>& tangents) {
  using namespace detail;
  if constexpr (!check_alike<std::tuple<Xs...>, std::tuple<Ts...>>()) {
    return;
  } else if constexpr (check_function<F, std::remove_cvref_t<Xs>...>()) {
    const auto flat = std::apply([&](const auto&... xs) { return Flattened(f, xs...); }, primals);
    std::vector<Handle> values =
        ops::jvp(flat, primals_of(primals), handles_like("jvp", primals, tangents));
    return std::make_tuple(flat.result(), rebuild(flat.result(), std::move(values)));
  }
}

/// Reverse mode. Gives (`f(xs...)`, its pullback). The pullback takes a cotangent like that result,
/// gives a tuple with one for each of the `xs`, and may be called many times.
template <class F, class... Xs>
[[nodiscard]] auto vjp(F&& f, const Xs&... xs) {
  using namespace detail;
  if constexpr (check_function<F, Xs...>()) {
    const Flattened flat(f, xs...);
    std::vector<Handle> primals = primals_of(xs...);
    ops::Pullback untyped = ops::vjp(flat, primals);
    auto pullback = [untyped = std::move(untyped), result = flat.result(),
                     arguments = rebuild(std::tie(xs...), std::move(primals))](const auto& dy) {
      return rebuild(arguments, untyped(handles_like("vjp", result, dy)));
    };
    return std::make_tuple(flat.result(), std::move(pullback));
  }
}

/// The function that applies `f` to each element along axis 0 of all its arguments, and stacks the
/// results. `f` is called once, and what it captures is shared.
template <class F>
[[nodiscard]] auto vmap(F f) {
  return detail::Traced<F, detail::ops::vmap>(std::move(f));
}

/// `f`, but a gradient keeps only its arguments and results, and computes its inside again.
template <class F>
[[nodiscard]] auto checkpoint(F f) {
  return detail::Traced<F, detail::ops::checkpoint>(std::move(f));
}

/// The function that gives the derivative of each element of `f(x)` by each of the real tensor `x`,
/// with the axes of `f(x)` and then those of `x`.
template <class F>
[[nodiscard]] auto jacobian(F f) {
  return [f = std::make_shared<F>(std::move(f))]<TensorLike X>(const X& x) {
    using namespace detail;
    static_assert(is_float(dtype_in<X>), "jacobian takes a real float tensor: use kl::astype");
    if constexpr (check_function<F, X>()) {
      using Y = called_t<F, X>;
      static_assert(TensorLike<Y>, "jacobian takes a function that gives one tensor");
      if constexpr (TensorLike<Y>) {
        check_differentiable<Y>();
        return wrap<value_t<Y>>(ops::jacobian(Flattened(*f, x), handle_of(x)));
      }
    }
  };
}

/// The function that gives the second derivatives, with the axes of `f(x)` and twice those of `x`.
template <class F>
[[nodiscard]] auto hessian(F f) {
  return jacobian(jacobian(std::move(f)));
}

}  // namespace kiln
