#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/detail/lambda.hpp"

namespace kiln {
namespace detail {
namespace ops {
/// Both functions take the counter and then the state. `until` may be null.
[[nodiscard]] KILN_API std::vector<Handle> fori_loop(Term first, Term last,
                                                     std::vector<Handle> state, Lambda body,
                                                     const Lambda* until);
}  // namespace ops

template <class X>
[[nodiscard]] Term bound_of(const X& x) {
  if constexpr (TensorLike<X>) {
    static_assert(is_integer(dtype_in<X>), "the bounds of fori_loop are integers: use kl::astype");
  } else {
    static_assert(std::integral<X>, "the bounds of fori_loop are integers");
  }
  return term_of(x);
}

/// Stops the build, with one short message, unless `body` takes a counter and this state, and gives
/// such a state.
template <class Body, class State>
consteval bool check_loop_body() {
  if constexpr (check_structures<State>()) {
    using Counter = Tensor<std::int64_t>;
    constexpr bool takes = std::is_invocable_v<Body&, Counter&, rebuilt_t<State>&>;
    static_assert(takes, "the body of fori_loop must take the counter and the state");
    if constexpr (takes) {
      using Next = std::invoke_result_t<Body&, Counter&, rebuilt_t<State>&>;
      constexpr bool gives = nest_alike<std::remove_cvref_t<Next>, State>();
      static_assert(gives, "the body of fori_loop must give a structure like the state");
      return gives;
    }
  }
  return false;
}

template <class State, class Body>
[[nodiscard]] auto run_loop(Term first, Term last, const State& state, Body& body,
                            const Lambda* until) {
  if constexpr (check_loop_body<Body, State>()) {
    const auto turn = [&](std::span<const Handle> inputs) {
      auto i = wrap<std::int64_t>(inputs[0]);
      auto current = rebuild(state, {inputs.begin() + 1, inputs.end()});
      return handles_like("fori_loop", state, body(i, current));
    };
    return rebuild(
        state, ops::fori_loop(std::move(first), std::move(last), handles_of(state), turn, until));
  }
}

}  // namespace detail

/// The state after `state = body(i, state)` for each `i` from `first` up to `last`, which are
/// integers or rank-0 integer tensors. The body is called once, with a rank-0 `Tensor<int64_t>` for
/// `i`, and gives a structure with the state's types and shapes.
template <class First, class Last, class State, class Body>
[[nodiscard]] auto fori_loop(const First& first, const Last& last, const State& state,
                             Body&& body) {
  return detail::run_loop(detail::bound_of(first), detail::bound_of(last), state, body, nullptr);
}

/// The same, but it ends before a turn for which `until(state)`, a rank-0 `bool` tensor, is true.
template <class First, class Last, class State, class Body, class Until>
[[nodiscard]] auto fori_loop(const First& first, const Last& last, const State& state, Body&& body,
                             Until&& until) {
  using namespace detail;
  if constexpr (check_structures<State>()) {
    const auto test = [&](std::span<const Handle> inputs) {
      auto current = rebuild(state, {inputs.begin() + 1, inputs.end()});
      constexpr bool gives_tensor = TensorLike<decltype(until(current))>;
      static_assert(gives_tensor, "`until` must give a bool tensor: leave out .item()");
      if constexpr (gives_tensor) return handles_of(until(current));
      return std::vector<Handle>();
    };
    const Lambda condition = test;
    return run_loop(bound_of(first), bound_of(last), state, body, &condition);
  }
}

}  // namespace kiln
