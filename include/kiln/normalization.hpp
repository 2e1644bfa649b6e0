#pragma once

#include <array>
#include <utility>

#include "kiln/axes.hpp"
#include "kiln/detail/result_types.hpp"
#include "kiln/detail/wrap.hpp"

// Functions that scale a tensor by its own statistics, and the loss that is built on them. They
// give `double` for integers, and compute 16-bit floats in `float`.

namespace kiln {
namespace detail::ops {

[[nodiscard]] KILN_API Handle softmax(Handle x, const AxesOrAll& axes);
[[nodiscard]] KILN_API Handle log_softmax(Handle x, const AxesOrAll& axes);
[[nodiscard]] KILN_API Handle layer_norm(DType type, Handle x, Term gain, Term bias, double eps);
[[nodiscard]] KILN_API Handle rms_norm(DType type, Handle x, Term gain, double eps);
[[nodiscard]] KILN_API std::array<Handle, 3> batch_norm(DType type, Handle x, Term gain, Term bias,
                                                        double eps);
[[nodiscard]] KILN_API Handle cross_entropy(Handle logits, Handle labels);

}  // namespace detail::ops

namespace nn {

/// `exp(x)`, scaled to sum to 1 over the axes. It does not overflow.
template <TensorLike X>
[[nodiscard]] Tensor<detail::floating_t<X>> softmax(X&& x, const detail::AxesOrAll& axes = -1) {
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::softmax(detail::handle_of(std::forward<X>(x)), axes));
}

/// The logarithm of `softmax`, accurate even where that is 0.
template <TensorLike X>
[[nodiscard]] Tensor<detail::floating_t<X>> log_softmax(X&& x, const detail::AxesOrAll& axes = -1) {
  return detail::wrap<detail::floating_t<X>>(
      detail::ops::log_softmax(detail::handle_of(std::forward<X>(x)), axes));
}

/// `(x - mean) / sqrt(variance + eps) * gain + bias`, over as many of the last axes as `gain` or
/// `bias` has, and at least one. Either may be a scalar.
template <TensorLike X, detail::Operand G, detail::Operand B>
[[nodiscard]] auto layer_norm(X&& x, G&& gain, B&& bias, double eps = 1e-5) {
  using namespace detail;
  constexpr DType type = inexact_type(
      accepted<Takes::floating, promote({operand_type<X>, operand_type<G>, operand_type<B>})>());
  return wrap<element_t<type>>(ops::layer_norm(type, handle_of(std::forward<X>(x)),
                                               term_of(std::forward<G>(gain)),
                                               term_of(std::forward<B>(bias)), eps));
}

/// `x / sqrt(mean(x * x) + eps) * gain`, over as many of the last axes as `gain` has, and at least
/// one. It may be a scalar.
template <TensorLike X, detail::Operand G>
[[nodiscard]] auto rms_norm(X&& x, G&& gain, double eps = 1e-6) {
  using namespace detail;
  constexpr DType type =
      inexact_type(accepted<Takes::floating, promote({operand_type<X>, operand_type<G>})>());
  return wrap<element_t<type>>(
      ops::rms_norm(type, handle_of(std::forward<X>(x)), term_of(std::forward<G>(gain)), eps));
}

/// (`(x - mean) / sqrt(variance + eps) * gain + bias`, mean, variance), with the statistics of each
/// channel of `[batch, channels, ...]`. `gain` and `bias` are scalars, or have one element for
/// each.
template <TensorLike X, detail::Operand G, detail::Operand B>
[[nodiscard]] auto batch_norm(X&& x, G&& gain, B&& bias, double eps = 1e-5) {
  using namespace detail;
  constexpr DType type = inexact_type(
      accepted<Takes::floating, promote({operand_type<X>, operand_type<G>, operand_type<B>})>());
  using T = element_t<type>;
  return wrap_all<T, T, T>(ops::batch_norm(type, handle_of(std::forward<X>(x)),
                                           term_of(std::forward<G>(gain)),
                                           term_of(std::forward<B>(bias)), eps));
}

/// The mean of `-log_softmax(logits)` at the labels. The classes run along axis 1, or along the
/// only axis. Integer labels have the shape of the other axes, and -100 leaves a sample out; any
/// other that is no class is an `IndexError`. Float labels are probabilities, in the shape of the
/// logits.
template <TensorLike X, TensorLike L>
[[nodiscard]] Tensor<detail::floating_t<X>> cross_entropy(X&& logits, L&& labels) {
  static_assert(detail::is_integer(detail::dtype_in<L>) || detail::is_float(detail::dtype_in<L>),
                "labels are integer classes or float probabilities: use kl::astype");
  return detail::wrap<detail::floating_t<X>>(detail::ops::cross_entropy(
      detail::handle_of(std::forward<X>(logits)), detail::handle_of(std::forward<L>(labels))));
}

}  // namespace nn
}  // namespace kiln
