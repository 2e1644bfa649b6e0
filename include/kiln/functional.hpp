#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "kiln/detail/lambda.hpp"
#include "kiln/reduce.hpp"

// The user's own operators: generic lambdas, traced once at the call, that fuse like built-in ones.
// Their parameters allow element-wise operations only, and tensors that they capture are broadcast.
// Each function takes one tensor or a `std::tuple` of them, and gives the same.

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API std::vector<Handle> reduce(std::vector<Handle> xs,
                                                  const std::vector<Handle>& identities, Lambda op,
                                                  const AxesOrAll& axes, ReduceOptions options);
[[nodiscard]] KILN_API std::vector<Handle> scan(std::vector<Handle> xs, Lambda op,
                                                std::int64_t axis);
[[nodiscard]] KILN_API std::vector<Handle> segmented_scan(std::vector<Handle> xs, Handle starts,
                                                          Lambda op, std::int64_t axis);
[[nodiscard]] KILN_API std::vector<Handle> while_loop(std::vector<Handle> state, Lambda condition,
                                                      Lambda body);

}  // namespace detail::ops

/// Combines the elements along axes with `op(a, b)`, which must be associative and commutative and
/// have `identity` as its identity. Captured tensors broadcast to the result.
template <detail::Tensors X, class Identity, class Op>
[[nodiscard]] auto reduce(X&& x, Identity&& identity, Op&& op,
                          const detail::AxesOrAll& axes = all_axes, ReduceOptions options = {}) {
  using Values = detail::operated_t<X>;
  return Values::wrap(
      detail::ops::reduce(Values::unwrap("reduce", std::forward<X>(x)),
                          Values::unwrap("reduce", std::forward<Identity>(identity)),
                          Values::combiner("reduce", op), axes, options));
}
template <int = 0>
void reduce(detail::Anything, detail::Anything, detail::Anything, const detail::AxesOrAll&,
            detail::BareKeepdims);

/// The running combination along an axis by `op(left, right)`, which must be associative. Captured
/// tensors must not vary along the axis. For `rho * left + right`, use `linear_recurrence`.
template <detail::Tensors X, class Op>
[[nodiscard]] auto scan(X&& x, Op&& op, detail::Integer axis = -1) {
  using Values = detail::operated_t<X>;
  return Values::wrap(detail::ops::scan(Values::unwrap("scan", std::forward<X>(x)),
                                        Values::combiner("scan", op), axis));
}

/// A `scan` that begins again wherever `starts` is true.
template <detail::Tensors X, TensorLike Starts, class Op>
[[nodiscard]] auto segmented_scan(X&& x, Starts&& starts, Op&& op, detail::Integer axis = -1) {
  static_assert(std::is_same_v<value_t<Starts>, bool>, "the starts of segments are a Tensor<bool>");
  using Values = detail::operated_t<X>;
  return Values::wrap(
      detail::ops::segmented_scan(Values::unwrap("segmented_scan", std::forward<X>(x)),
                                  detail::handle_of(std::forward<Starts>(starts)),
                                  Values::combiner("segmented_scan", op), axis));
}

/// Each element on its own repeats `state = body(state...)` while `condition(state...)`, inside the
/// kernel. The state and the captured tensors broadcast together.
template <class State, class Condition, class Body>
  requires detail::Tensors<State> || detail::Scalar<State>
[[nodiscard]] auto while_loop(State&& state, Condition&& condition, Body&& body) {
  using Values = detail::operated_t<State>;
  const auto traced = [](auto results, auto& function) {
    return [&function](std::span<const detail::Handle> parameters) {
      auto values = Values::wrap(parameters);
      return decltype(results)::unwrap("while_loop",
                                       std::apply(function, detail::as_tuple(values)));
    };
  };
  return Values::wrap(detail::ops::while_loop(
      Values::unwrap("while_loop", std::forward<State>(state)),
      traced(detail::Operated<false, bool>{}, condition), traced(Values{}, body)));
}

}  // namespace kiln
