#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <utility>

#include "ir/builder/builder.hpp"
#include "ir/support.hpp"

// The functions that are formulas of several operations, but have a derivative of their own
// (passes/gradient/composite_rules.cpp), because the formula's would be slower or not finite. The
// formulas here are those that the front end and the derivatives both need.

namespace kiln::detail::ir {

/// The function of an `op::Composite`.
enum class CompositeKind : std::uint8_t {
  relu,
  sigmoid,
  softplus,
  // These four are x * gate(x), where the gate rises from 0 to 1.
  gelu,
  gelu_tanh,
  gelu_sigmoid,
  silu,
  softmax,         ///< along the axes
  negative_power,  ///< its parameter is the exponent
  nan_extreme,     ///< the minimum or the maximum, over the axes, of the elements that are not NaN
  /// The maximum over the axes, which are the last. A tie goes to the first element or, where the
  /// maximum is the lowest value and there is a parameter, to the position which that gives.
  first_max,
  stop_gradient,   ///< x itself, as a constant
  determinant,     ///< over the axes, which are the last two
  pseudo_inverse,  ///< of the matrices in the last two axes
  euclidean_norm,  ///< over the axes, which the result keeps
  refined,         ///< x itself, by a formula that rounds less
};

namespace formula {

/// Says that `y`, a new node, is this function of `x`. Gives `y`.
template <Buildable V, std::same_as<V>... Parameters>
V composite(op::Composite function, V x, V y, Parameters... parameters) {
  std::array operands{std::move(x), std::move(y), std::move(parameters)...};
  return Builder<V>::composite(std::move(function), operands);
}

template <Buildable V>
V sigmoid(const V& x) {
  return composite({CompositeKind::sigmoid}, x, 1 / (1 + map(Op::exp, -x)));
}

namespace gates {

/// Beyond this, every gate is exactly 0 or 1.
inline constexpr double saturated = 1e4;
inline constexpr double sqrt_half = std::numbers::sqrt2 / 2;
// (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel.
inline constexpr double linear = 4 * std::numbers::inv_sqrtpi * sqrt_half;
inline constexpr double cubic = 0.044715 * linear;
inline constexpr double steepness = 1.702;

/// The bound keeps an infinity from meeting the zero of a gate.
template <Buildable V>
V bounded_below(const V& x) {
  return select(x < -saturated, -saturated, x);
}

template <Buildable V>
V gate(CompositeKind kind, const V& x) {
  switch (kind) {
    case CompositeKind::gelu: return fma(map(Op::erf, x * sqrt_half), 0.5, 0.5);
    case CompositeKind::gelu_tanh: return sigmoid(x * fma(x * x, cubic, linear));
    case CompositeKind::gelu_sigmoid: return sigmoid(x * steepness);
    case CompositeKind::silu: return sigmoid(x);
    default: fail("composite number {} has no gate", static_cast<int>(kind));
  }
}

}  // namespace gates
}  // namespace formula
}  // namespace kiln::detail::ir
