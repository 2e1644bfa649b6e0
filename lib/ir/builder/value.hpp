#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/builder/builder.hpp"

// How a pass adds nodes to a graph: the formulas of ir/builder/builder.hpp, and operations on whole
// tensors. Every new node goes through `infer_type`, so a pass cannot build an ill-typed graph.

namespace kiln::detail::ir {
namespace formula {

using Integers = std::vector<std::int64_t>;

/// A node of a graph that is being built.
struct Value {
  Graph* graph = nullptr;
  NodeId id = 0;

  [[nodiscard]] DType dtype() const { return (*graph)[id].type.dtype; }
  /// A rank-0 constant of this value's element type.
  [[nodiscard]] Value constant(const Number& number) const;
};

/// A copy, since adding a node may move the others.
inline Shape shape_of(Value x) { return (*x.graph)[x.id].type.shape; }

}  // namespace formula

template <>
struct Builder<formula::Value> {
  using Value = formula::Value;

  static DType dtype(Value x) { return x.dtype(); }
  static Value constant(Value peer, const Number& number, DType dtype);
  static Value map(ScalarOp op, DType result, std::span<Value> operands);
  static Value composite(op::Composite function, std::span<Value> operands);
};

namespace formula {

/// Adds any operation. `type` is needed only where the operands leave it open.
Value add_node(Graph& graph, Operation operation, const std::vector<Value>& operands,
               const std::optional<Type>& type = {});
/// The same, in the graph of the operands.
Value add_node(Operation operation, const std::vector<Value>& operands,
               const std::optional<Type>& type = {});

Value constant(Graph& graph, Literal value);
/// A rank-0 constant of any real type, in the graph of `peer`.
Value integer(Value peer, DType dtype, std::int64_t number);
/// Zeros of the type and shape of `x`.
Value zeros_like(Value x);

/// The row-major position of each element of the shape.
Value positions(Graph& graph, DType dtype, const Shape& shape);
/// 0, 1, 2, ... along one axis, to be broadcast to the shape.
Value coordinate(Graph& graph, DType dtype, const Shape& shape, std::size_t axis);
/// `i32` if that holds every position below `count`, and else `i64`.
DType index_type(std::int64_t count);

/// The shape with another extent along one axis.
Shape with_extent(Shape shape, std::size_t axis, std::int64_t extent);

// Views. Each but `strided` gives `x` itself where nothing would change.

Value reshaped(Value x, const Shape& shape);
Value broadcast(Value x, const Shape& shape);
Value transposed(Value x, const Integers& permutation);
/// Undoes `transposed`.
Value transposed_back(Value x, const Integers& permutation);
Value strided(Value x, const Shape& shape, const op::Strided& layout);
/// `x` reversed along `count` axes from `axis` on.
Value flipped(Value x, std::size_t axis, std::size_t count = 1);
Value sliced(Value x, std::size_t axis, std::int64_t start, std::int64_t count);
/// `x` among zeros, from `before` on.
Value padded(Value x, const Integers& before, const Shape& shape);
Value padded(Value x, std::size_t axis, std::int64_t before, std::int64_t extent);
/// The part of `shape` that begins at `starts`, with zeros wherever that is outside `x`.
Value cropped(Value x, const Integers& starts, const Shape& shape);

/// The sum over ascending axes, which are kept with an extent of 1. 16-bit floats give f32.
Value summed(Value x, const Integers& axes, bool contract = false);

// Short names for `map`. The front end has functions of its own by these names, so they take only
// nodes of a graph.

#define KILN_UNARY_FORMULA(name) \
  inline Value name(Value x) { return map(Op::name, x); }
#define KILN_BINARY_FORMULA(name)                                     \
  inline Value name(Value a, Value b) { return map(Op::name, a, b); } \
  Value name(Value a, Scalar auto b) { return map(Op::name, a, b); }  \
  Value name(Scalar auto a, Value b) { return map(Op::name, a, b); }
KILN_UNARY_FORMULA(abs)
KILN_UNARY_FORMULA(sqrt)
KILN_UNARY_FORMULA(sin)
KILN_UNARY_FORMULA(cos)
KILN_UNARY_FORMULA(real)
KILN_UNARY_FORMULA(imag)
KILN_BINARY_FORMULA(complex)
KILN_BINARY_FORMULA(min)
KILN_BINARY_FORMULA(max)
KILN_BINARY_FORMULA(atan2)
KILN_BINARY_FORMULA(hypot)
KILN_BINARY_FORMULA(copysign)
#undef KILN_UNARY_FORMULA
#undef KILN_BINARY_FORMULA

}  // namespace formula
}  // namespace kiln::detail::ir
