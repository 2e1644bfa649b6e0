#pragma once

#include "ir/builder/subgraphs.hpp"
#include "ir/linalg.hpp"

// Formulas on the matrices in the last two axes, for passes that rewrite linear algebra.

namespace kiln::detail::ir::formula {

inline Matrices matrices_of(Value x) { return Matrices::of(shape_of(x)); }

Value matrix_transpose(Value x);
/// The conjugate transpose.
Value adjoint(Value x);

/// `count` rows, or columns, from `first` on.
Value rows_of(Value x, std::int64_t first, std::int64_t count);
Value columns_of(Value x, std::int64_t first, std::int64_t count);
Value diagonal_of(Value x);

/// How far each element lies below the diagonal: its row less its column.
Value below_diagonal(Value x);
/// Identity matrices of the element type of `peer`, with no stack.
Value identity(Value peer, std::int64_t rows, std::int64_t columns);

/// A stack of vectors as matrices of one row, or of one column.
Value as_row(Value x);
Value as_column(Value x);

/// The largest magnitude in each matrix, as a matrix of one element. For complex numbers it is
/// that of the parts.
Value peak_of(Value x);

/// Adds the function, whose `results` need not be set, and gives its results.
std::vector<Value> apply_linalg(const op::Linalg& function, const std::vector<Value>& operands);

}  // namespace kiln::detail::ir::formula
