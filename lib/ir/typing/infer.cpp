#include "ir/typing/infer.hpp"

#include "ir/typing/rules.hpp"

namespace kiln::detail::ir {
namespace typing {

const Type& Use::declared() const {
  require(written.has_value(), "its type must be written, as in `%x: f32[2, 3] = ...`");
  return *written;
}

void Use::takes(std::size_t count) const {
  require(size() == count, "takes {} operand{}, not {}", count, count == 1 ? "" : "s", size());
}

void Use::takes_at_least(std::size_t count) const {
  require(size() >= count, "takes {} or more operands, not {}", count, size());
}

void Use::holds(std::size_t i, DType dtype) const {
  require((*this)[i].dtype == dtype, "operand {} is {}, but must hold {}; use `cast` to convert it",
          i + 1, (*this)[i], name_of(dtype));
}

void Use::is_single(std::size_t i, DType dtype) const {
  const Type single{dtype, {}};
  require((*this)[i] == single, "operand {} is {}, but must be {}", i + 1, (*this)[i], single);
}

void Use::fits(std::size_t i, const Shape& shape) const {
  const Type& type = (*this)[i];
  require(broadcast_shapes(type.shape, shape) == shape,
          "operand {} is {}, which does not broadcast to {}", i + 1, type, Type{type.dtype, shape});
}

Shape Use::common_shape(std::size_t first) const {
  Shape shape;
  for (std::size_t i = first; i < size(); ++i) {
    const Type& type = (*this)[i];
    const std::optional<Shape> both = broadcast_shapes(shape, type.shape);
    require(both.has_value(), "operand {} is {}, which does not broadcast with {}", i + 1, type,
            Type{type.dtype, shape});
    shape = *both;
  }
  return shape;
}

Shape Use::result_shape(std::size_t first) const {
  if (!written) return common_shape(first);
  for (std::size_t i = first; i < size(); ++i) fits(i, written->shape);
  return written->shape;
}

void check_size(const Type& type) {
  std::int64_t bytes = size_of(type.dtype);
  bool too_large = false;
  bool empty = false;
  for (const std::int64_t extent : type.shape) {
    require(extent >= 0, "{} has a negative extent", type);
    too_large = __builtin_mul_overflow(bytes, extent, &bytes) || too_large;
    empty = empty || extent == 0;
  }
  require(empty || !too_large, "{} is too large: a tensor has fewer than 2^63 bytes", type);
}

void check_axis(std::int64_t axis, const Shape& shape) {
  require(axis >= 0 && axis < std::ssize(shape), "there is no axis {} in a tensor of rank {}", axis,
          shape.size());
}

}  // namespace typing

Type infer_type(const Graph& graph, const Operation& operation, const std::vector<NodeId>& operands,
                const std::optional<Type>& declared) {
  using typing::require;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    require(
        std::holds_alternative<op::Result>(operation) || !is_tuple(graph[operands[i]].operation),
        "operand {} is a tuple; take one of its values with `result`", i + 1);
  }
  if (declared) typing::check_size(*declared);
  const typing::Use use{graph, operands, declared};
  const Type type = std::visit([&](const auto& op) { return typing::rule(use, op); }, operation);
  typing::check_size(type);
  if (declared) require(type == *declared, "gives {}, not {}", type, *declared);
  return type;
}

std::uint32_t result_count(const Node& tuple) {
  if (const auto* results = listed_results(tuple.operation)) return results->size();
  if (const auto* reduce = tuple.as<op::Reduce>()) return reduce->arity;
  if (const auto* scan = tuple.as<op::Scan>()) return scan->arity;
  if (const auto* loop = tuple.as<op::Loop>()) return loop->arity;
  return 2;
}

Type result_type(const Graph& graph, const Node& tuple, std::uint32_t index) {
  if (const auto* results = listed_results(tuple.operation)) return (*results)[index];
  if (tuple.is<op::Sort>() && index == 1) return {DType::i64, tuple.type.shape};
  return {graph[tuple.operands[index]].type.dtype, tuple.type.shape};
}

}  // namespace kiln::detail::ir
