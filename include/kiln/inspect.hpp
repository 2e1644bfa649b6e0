#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "kiln/eval.hpp"

namespace kiln {

/// A point on the way from recorded operations to machine code.
enum class Stage : std::uint8_t {
  graph,      ///< the operations as recorded, with stored tensors as inputs
  optimized,  ///< after simplification
  fused,      ///< grouped by kernel
  kernel,     ///< the kernel IR of each launch
  source,     ///< each kernel as LLVM IR, CUDA C or OpenCL C
  loops,      ///< each kernel's scheduled loop nest, which comes between `fused` and `kernel`
};

namespace detail {
[[nodiscard]] KILN_API std::string dump(Stage stage, std::span<const Handle> values);
[[nodiscard]] KILN_API std::string explain(std::span<const Handle> values);
[[nodiscard]] KILN_API std::string to_dot(std::span<const Handle> values);
KILN_API void set_label(const Handle& value, std::string_view label);
}  // namespace detail

/// What `eval(xs...)` would make of these tensors at one stage, as text. Nothing is evaluated. If
/// their graph spans devices, all of it is shown as for the device of the first.
template <class... Xs>
[[nodiscard]] std::string dump(Stage stage, const Xs&... xs) {
  return detail::dump(stage, detail::handles_of(xs...));
}

/// The kernels that `eval(xs...)` would run, in words: for each its operations, schedule, bytes and
/// arithmetic, why it was not fused with the next, and what could change that. Nothing is
/// evaluated.
template <class... Xs>
[[nodiscard]] std::string explain(const Xs&... xs) {
  return detail::explain(detail::handles_of(xs...));
}

/// The same kernels as a Graphviz graph, with a box around the operations of each.
template <class... Xs>
[[nodiscard]] std::string to_dot(const Xs&... xs) {
  return detail::to_dot(detail::handles_of(xs...));
}

/// Labels the value that `x` has now, in `dump`, `explain`, `to_dot` and `benchmark`, and gives
/// that value. A label is any text; an empty one removes it. Copies of `x` are the same value.
template <TensorLike X>
Tensor<value_t<X>> name(X&& x, std::string_view label) {
  detail::Handle value = detail::handle_of(std::forward<X>(x));
  detail::set_label(value, label);
  return detail::wrap<value_t<X>>(std::move(value));
}

}  // namespace kiln
