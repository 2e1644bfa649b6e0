#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/simplify/formula.hpp"

// Whole-tensor notation for gradient rules. Every node that is added has its type checked.

namespace kiln::detail::passes::gradient {

namespace op = ir::op;
using formula::Value;
using Integers = std::vector<std::int64_t>;

/// A copy: adding a node may move the others.
inline Shape shape_of(Value x) { return (*x.graph)[x.id].type.shape; }

/// The shape with another extent along one axis.
Shape with_extent(Shape shape, std::size_t axis, std::int64_t extent);

/// The shape with one axis split in two.
Shape with_split(const Shape& shape, std::size_t axis, std::int64_t outer, std::int64_t inner);

Value add_node(const ir::Operation& operation, const std::vector<Value>& operands,
               const std::optional<ir::Type>& type = {});

/// A rank-0 constant of any real type, in the graph of `peer`.
Value integer(Value peer, DType dtype, std::int64_t number);

/// A rank-0 float of the type of `peer` that kernels take as an argument, as they do extents.
Value run_time_scalar(Value peer, double number);

/// Zeros of the type and shape of `x`.
Value zeros_like(Value x);

Value cast(Value x, DType dtype);
/// `x` as f32 if it is a 16-bit float, in which nothing accumulates.
Value widened(Value x);
/// The complex conjugate; a real `x` itself.
Value conjugate(Value x);
/// Whether `x` is the `extreme` that a minimum or maximum gave, as a NaN always is.
Value attains(Value x, Value extreme);

Value reshaped(Value x, const Shape& shape);
Value spread(Value x, const Shape& shape);
Value transposed(Value x, const Integers& permutation);
/// Undoes `transposed`.
Value transposed_back(Value x, const Integers& permutation);
Value flipped(Value x, std::size_t axis);
Value sliced(Value x, std::size_t axis, std::int64_t start, std::int64_t count);
/// `x` among zeros, from `before` on.
Value padded(Value x, const Integers& before, const Shape& shape);
Value padded(Value x, std::size_t axis, std::int64_t before, std::int64_t extent);
/// `x` one step later along an axis, after a zero.
Value delayed(Value x, std::size_t axis);

/// 0, 1, 2, ... along one axis, to be broadcast to the shape.
Value coordinate(Value peer, const Shape& shape, std::size_t axis);

/// The sum over ascending axes, which are kept with an extent of 1. 16-bit floats give f32.
Value summed(Value x, const Integers& axes, bool contract = false);

}  // namespace kiln::detail::passes::gradient
