#include "ir/builder/matrices.hpp"

#include <numeric>

namespace kiln::detail::ir::formula {
namespace {

Value below_diagonal(Graph& graph, std::int64_t rows, std::int64_t columns) {
  return coordinate(graph, DType::i32, {rows, columns}, 0) -
         coordinate(graph, DType::i32, {rows, columns}, 1);
}

}  // namespace

Value matrix_transpose(Value x) {
  Integers order(shape_of(x).size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  return transposed(x, order);
}

Value adjoint(Value x) {
  return matrix_transpose(is_complex(x.dtype()) ? complex(real(x), -imag(x)) : x);
}

Value rows_of(Value x, std::int64_t first, std::int64_t count) {
  return sliced(x, shape_of(x).size() - 2, first, count);
}

Value columns_of(Value x, std::int64_t first, std::int64_t count) {
  return sliced(x, shape_of(x).size() - 1, first, count);
}

Value diagonal_of(Value x) {
  const Matrices it = matrices_of(x);
  Integers strides = row_major_strides(shape_of(x));
  strides.pop_back();
  ++strides.back();
  return strided(x, it.each({it.shorter()}), {strides});
}

Value below_diagonal(Value x) {
  const Matrices it = matrices_of(x);
  return below_diagonal(*x.graph, it.rows, it.columns);
}

Value identity(Value peer, std::int64_t rows, std::int64_t columns) {
  return cast(equal(below_diagonal(*peer.graph, rows, columns), 0), peer.dtype());
}

Value as_column(Value x) {
  Shape shape = shape_of(x);
  shape.push_back(1);
  return reshaped(x, shape);
}

Value as_row(Value x) { return matrix_transpose(as_column(x)); }

Value peak_of(Value x) {
  const std::int64_t rank = std::ssize(shape_of(x));
  const Value size = is_complex(x.dtype()) ? max(abs(real(x)), abs(imag(x))) : abs(x);
  return add_node(op::Reduce{Combiner::max, {rank - 2, rank - 1}, true}, {size});
}

std::vector<Value> apply_linalg(const op::Linalg& function, const std::vector<Value>& operands) {
  std::vector<Type> types;
  types.reserve(operands.size());
  for (const Value operand : operands) types.push_back({operand.dtype(), shape_of(operand)});
  return results_of(add_node(linalg(function, types), operands));
}

}  // namespace kiln::detail::ir::formula
