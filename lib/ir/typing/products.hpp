#pragma once

#include "ir/operation.hpp"

// The shapes of matrix products and convolutions. Each function throws `ValueError`, saying which
// extents disagree, if there is no such product.

namespace kiln::detail::ir {

Shape matmul_shape(const Shape& a, const Shape& b);

/// The shape of y = conv(x, w), whatever the operation's kind.
Shape conv_shape(const op::Conv& conv, const Shape& x, const Shape& w);

/// The smallest shape of an x for which conv(x, w) has the shape `y`.
Shape conv_transpose_shape(const op::Conv& conv, const Shape& y, const Shape& w);

/// Something of each of the three tensors of y = conv(x, w).
template <class T>
struct ConvRoles {
  T x, w, y;
};

/// The operands and the result of a convolution of that kind, by their roles.
template <class T>
ConvRoles<T> conv_roles(op::ConvKind kind, const T& first, const T& second, const T& result) {
  if (kind == op::ConvKind::forward) return {first, second, result};
  if (kind == op::ConvKind::backward_data) return {result, second, first};
  return {first, result, second};
}

/// Checks that the three belong to one convolution.
void check_conv(const op::Conv& conv, const ConvRoles<Shape>& shapes);

}  // namespace kiln::detail::ir
