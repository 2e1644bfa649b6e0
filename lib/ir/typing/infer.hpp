#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph.hpp"
#include "kiln/detail/promotion.hpp"

namespace kiln::detail::ir {

/// The type of an operation on nodes of `graph`, which must be valid so far, as must the nodes of
/// the operation's regions. `declared` supplies what the operands leave open, such as the shape of
/// a `Reshape`. Throws `ValueError` if the operation is not valid or cannot have that type.
Type infer_type(const Graph& graph, const Operation& operation, const std::vector<NodeId>& operands,
                const std::optional<Type>& declared = {});

/// The element type of a scalar operation but `select`, `cast` and `bitcast`, given that of its
/// first operand.
constexpr DType result_dtype(ScalarOp op, DType operand) {
  if (op == ScalarOp::complex) return complex_type(operand);
  if (op == ScalarOp::real || op == ScalarOp::imag || op == ScalarOp::abs)
    return real_type(operand);
  return is_comparison(op) ? DType::boolean : operand;
}

/// How many results a valid tuple has.
std::uint32_t result_count(const Node& tuple);

/// The type of one result of a valid tuple, whose operands are in `graph`.
Type result_type(const Graph& graph, const Node& tuple, std::uint32_t index);

}  // namespace kiln::detail::ir
