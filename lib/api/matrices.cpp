#include "kiln/matrices.hpp"

#include <algorithm>

#include "api/composites.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "kiln/reduce.hpp"

namespace kiln::detail::ops {
namespace {

/// The number of each element's diagonal less `k`, in a matrix beside `peer`: zero on diagonal `k`.
Handle above_diagonal(const Handle& peer, std::int64_t rows, std::int64_t columns, std::int64_t k) {
  const DType index = fits(rows + columns, DType::i32) ? DType::i32 : DType::i64;
  const Handle row = with_trailing_ones(cast(iota_beside(peer, rows), index), 1);
  return cast(iota_beside(peer, columns), index) - row -
         scalar(std::clamp(k, -rows, columns), index);
}

/// As in NumPy, a vector stands for the square matrix that has it in every row.
Handle above_diagonal(std::string_view name, const Handle& x, std::int64_t k) {
  const std::int64_t columns = shape(x)[axis_of(name, x, -1)];
  return above_diagonal(x, rank(x) > 1 ? shape(x)[-2] : columns, columns, k);
}

Handle diagonal_of(std::string_view name, const Handle& x, std::int64_t offset, const Axes& pair) {
  const std::vector<std::int64_t> axes = axes_of(name, x, pair);
  const std::vector<std::int64_t> strides = ir::row_major_strides(shape(x));
  Shape extents;
  std::vector<std::int64_t> steps;
  for (std::int64_t axis = 0; std::cmp_less(axis, rank(x)); ++axis) {
    if (axis == axes[0] || axis == axes[1]) continue;
    extents.push_back(shape(x)[axis]);
    steps.push_back(strides[axis]);
  }
  const std::int64_t rows = shape(x)[axes[0]], columns = shape(x)[axes[1]];
  const std::int64_t row = -std::clamp<std::int64_t>(offset, -rows, 0);
  const std::int64_t column = std::clamp<std::int64_t>(offset, 0, columns);
  extents.push_back(std::min(rows - row, columns - column));
  steps.push_back(strides[axes[0]] + strides[axes[1]]);
  return as_strided(x, extents, steps, (row * strides[axes[0]]) + (column * strides[axes[1]]));
}

/// Two tensors of vectors, in their common type and with the vectors along the last axis.
struct Vectors {
  Vectors(std::string_view name, const Handle& x, const Handle& y, std::int64_t axis)
      : type(promote(dtype(x), dtype(y))) {
    if (shape(x)[axis_of(name, x, axis)] != shape(y)[axis_of(name, y, axis)]) {
      fail<ShapeError>("{}: the shapes {} and {} differ along axis {}", name, to_string(shape(x)),
                       to_string(shape(y)), axis);
    }
    a = cast(moveaxis(x, axis, -1), type);
    b = cast(moveaxis(y, axis, -1), type);
    common_shape(name, shape(a), shape(b));
  }

  DType type;
  Handle a, b;
};

}  // namespace

Handle tril(const Handle& x, std::int64_t k) {
  return select(above_diagonal("tril", x, k) <= 0, x, 0);
}

Handle triu(const Handle& x, std::int64_t k) {
  return select(above_diagonal("triu", x, k) >= 0, x, 0);
}

Handle diag(const Handle& x, std::int64_t k) {
  require_whole("diag", x);
  if (rank(x) == 2) return diagonal_of("diag", x, k, {0, 1});
  if (rank(x) != 1) {
    fail<ShapeError>("diag: the shape {} is neither a vector's nor a matrix's",
                     to_string(shape(x)));
  }
  const std::int64_t distance = multiply_extents("diag", k, k < 0 ? -1 : 1);
  const std::int64_t side = add_extents("diag", count(x), distance);
  check_shape("diag", {side, side});
  const Handle row = pad(x, {k > 0 ? distance : 0, k < 0 ? distance : 0});
  return select(equal(above_diagonal(x, side, side, k), 0), row, 0);
}

Handle diagonal(const Handle& x, std::int64_t offset, std::int64_t axis1, std::int64_t axis2) {
  return diagonal_of("diagonal", x, offset, {axis1, axis2});
}

Handle trace(const Handle& x, std::int64_t offset, std::int64_t axis1, std::int64_t axis2) {
  return sum(diagonal_of("trace", x, offset, {axis1, axis2}), -1);
}

Handle matrix_transpose(const Handle& x) {
  axis_of("matrix_transpose", x, -2);
  return swapaxes(x, -1, -2);
}

Handle kron(Handle a, Handle b) {
  require_whole("kron", a);
  require_whole("kron", b);
  while (rank(a) < rank(b)) a = expand_dims(std::move(a), 0);
  while (rank(b) < rank(a)) b = expand_dims(std::move(b), 0);
  const Shape blocks = shape(a);
  Shape whole;
  for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
    whole.push_back(multiply_extents("kron", blocks[axis], shape(b)[axis]));
  }
  check_shape("kron", whole);
  for (std::int64_t axis = 0; std::cmp_less(axis, blocks.size()); ++axis) {
    a = repeat(std::move(a), shape(b)[axis], axis);
  }
  return times("kron", std::move(a), tile(std::move(b), blocks));
}

Handle cross(const Handle& a, const Handle& b, std::int64_t axis) {
  const Vectors it("cross", a, b, axis);
  if (shape(it.a).back() != 3) {
    fail<ShapeError>("cross: axis {} of the shape {} does not have 3 elements", axis,
                     to_string(shape(a)));
  }
  const auto next = [](const Handle& x, int places) { return roll(widened(x), -places, -1); };
  const Handle product = next(it.a, 1) * next(it.b, 2) - next(it.a, 2) * next(it.b, 1);
  return moveaxis(cast(product, it.type), -1, axis);
}

Handle vecdot(const Handle& a, const Handle& b, std::int64_t axis) {
  const Vectors it("vecdot", a, b, axis);
  return sum_of_products("vecdot", conj(it.a), it.b, -1);
}

}  // namespace kiln::detail::ops
