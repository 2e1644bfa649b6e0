#pragma once

#include <cstdint>
#include <utility>

#include "kiln/detail/result_types.hpp"

namespace kiln {

/// The options of a scan.
struct ScanOptions {
  /// Whether each result leaves out its own element, so that the first is the identity.
  bool exclusive = false;
  /// Whether it runs from the end of the axis to the start.
  bool reverse = false;
};

namespace detail::ops {

[[nodiscard]] KILN_API Handle cumsum(Handle x, std::int64_t axis, ScanOptions options = {});
[[nodiscard]] KILN_API Handle cumprod(Handle x, std::int64_t axis, ScanOptions options = {});
[[nodiscard]] KILN_API Handle cummin(Handle x, std::int64_t axis, ScanOptions options = {});
[[nodiscard]] KILN_API Handle cummax(Handle x, std::int64_t axis, ScanOptions options = {});
[[nodiscard]] KILN_API Handle linear_recurrence(DType dtype, Term a, Term b, std::int64_t axis,
                                                Term initial);

}  // namespace detail::ops

#define KILN_SCAN(name, Result)                                                         \
  template <TensorLike X>                                                               \
  [[nodiscard]] auto name(X&& x, detail::Integer axis = -1, ScanOptions options = {}) { \
    return detail::wrap<Result>(                                                        \
        detail::ops::name(detail::handle_of(std::forward<X>(x)), axis, options));       \
  }

/// The running sum along an axis, in the types of `sum`.
KILN_SCAN(cumsum, detail::sum_t<X>)
/// The running product along an axis, in the types of `sum`.
KILN_SCAN(cumprod, detail::sum_t<X>)
/// The running minimum along an axis. It is NaN from the first NaN on.
KILN_SCAN(cummin, detail::ordered_t<X>)
/// The running maximum along an axis. It is NaN from the first NaN on.
KILN_SCAN(cummax, detail::ordered_t<X>)

#undef KILN_SCAN

/// `y[t] = a[t] * y[t - 1] + b[t]` along an axis, with `y[-1] = initial`. `a` and `b` broadcast.
/// `initial` is a scalar, or a tensor in which the axis has an extent of 1 or is left out.
template <class A, class B, detail::Operand I = int>
  requires detail::Operands<A, B>
[[nodiscard]] auto linear_recurrence(A&& a, B&& b, detail::Integer axis = -1, I&& initial = 0) {
  using detail::operand_type;
  constexpr auto dtype =
      detail::accepted<detail::Takes::number,
                       detail::promote({operand_type<A>, operand_type<B>, operand_type<I>})>();
  return detail::wrap<detail::element_t<dtype>>(detail::ops::linear_recurrence(
      dtype, detail::term_of(std::forward<A>(a)), detail::term_of(std::forward<B>(b)), axis,
      detail::term_of(std::forward<I>(initial))));
}

}  // namespace kiln
