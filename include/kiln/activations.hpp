#pragma once

#include <cstdint>
#include <utility>

#include "kiln/detail/result_types.hpp"

// Activations. They are element-wise functions, so a lambda's parameters allow them. All but `relu`
// give `double` for integers, and compute 16-bit floats in `float`.

namespace kiln {
namespace detail {

enum class Activation : std::uint8_t {
  relu,
  leaky_relu,
  prelu,
  elu,
  selu,
  gelu,
  gelu_tanh,
  gelu_sigmoid,
  sigmoid,
  silu,
  softplus,
};

namespace ops {
[[nodiscard]] KILN_API Handle activate(Activation activation, DType type, Handle x, Term alpha);
}  // namespace ops

/// The activation as an expression of `T`.
template <class T, class X, class A = int>
[[nodiscard]] auto activation(Activation which, X&& x, A&& alpha = 0) {
  constexpr DType type = dtype_of<T>;
  return Expression<Tensor<T>, Function::positive, Term>(
      {type, type}, Term(ops::activate(which, type, handle_of(std::forward<X>(x)),
                                       term_of(std::forward<A>(alpha)))));
}

/// The float type that an operand and a parameter are promoted to.
template <class X, class A>
using parametric_t = element_t<inexact_type(
    accepted<Takes::floating, promote({operand_type<X>, operand_type<A>})>())>;

}  // namespace detail

namespace nn {

/// `maximum(x, 0)`, whose gradient at 0 is 0.
template <TensorLike X>
[[nodiscard]] auto relu(X&& x) {
  return detail::activation<detail::ordered_t<X>>(detail::Activation::relu, std::forward<X>(x));
}

/// `x` where it is positive, and `alpha * x` elsewhere.
template <TensorLike X, detail::Operand A = double>
[[nodiscard]] auto leaky_relu(X&& x, A&& alpha = 0.01) {
  return detail::activation<detail::parametric_t<X, A>>(detail::Activation::leaky_relu,
                                                        std::forward<X>(x), std::forward<A>(alpha));
}

/// `leaky_relu`, except that an `alpha` of rank 1 runs along axis 1 if `x` has one.
template <TensorLike X, detail::Operand A>
[[nodiscard]] auto prelu(X&& x, A&& alpha) {
  return detail::activation<detail::parametric_t<X, A>>(detail::Activation::prelu,
                                                        std::forward<X>(x), std::forward<A>(alpha));
}

/// `x` where it is positive, and `alpha * expm1(x)` elsewhere.
template <TensorLike X, detail::Operand A = double>
[[nodiscard]] auto elu(X&& x, A&& alpha = 1.0) {
  return detail::activation<detail::parametric_t<X, A>>(detail::Activation::elu, std::forward<X>(x),
                                                        std::forward<A>(alpha));
}

#define KILN_ACTIVATION(name)                                                  \
  template <TensorLike X>                                                      \
  [[nodiscard]] auto name(X&& x) {                                             \
    return detail::activation<detail::floating_t<X>>(detail::Activation::name, \
                                                     std::forward<X>(x));      \
  }

/// `1.0507... * elu(x, 1.6732...)`, which keeps a mean of 0 and a variance of 1.
KILN_ACTIVATION(selu)
/// `x` times the standard normal distribution function of `x`.
KILN_ACTIVATION(gelu)
/// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))`.
KILN_ACTIVATION(gelu_tanh)
/// `x * sigmoid(1.702 x)`.
KILN_ACTIVATION(gelu_sigmoid)
/// `1 / (1 + exp(-x))`.
KILN_ACTIVATION(sigmoid)
/// `x * sigmoid(x)`.
KILN_ACTIVATION(silu)
/// `log(1 + exp(x))`, which does not overflow.
KILN_ACTIVATION(softplus)

#undef KILN_ACTIVATION

}  // namespace nn
}  // namespace kiln
