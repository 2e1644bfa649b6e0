#pragma once

#include <vector>

#include "passes/linalg/workspace.hpp"

// The algorithms of generated kernels. Each is one thread's work on its own matrix, overwrites its
// operands, and gives the results of its `LinalgKind`; a vector is a matrix of one column. Lanes
// take no branches of their own, so what they would branch on becomes a selection, and no lane's
// results depend on another's matrix.

namespace kiln::detail::passes::linalg {

using Results = std::vector<Matrix>;

Results solve(Workspace& w, const Matrix& a, const Matrix& b);
Results solve_triangular(Workspace& w, const Matrix& a, const Matrix& b, bool lower,
                         bool unit_diagonal);
Results lu(Workspace& w, const Matrix& a);
Results cholesky(Workspace& w, const Matrix& a);

Results qr(Workspace& w, const Matrix& a);
/// The Euclidean length of a column, which neither overflows nor underflows on the way.
Real length_of_column(const Workspace& w, const Matrix& a, Index column);

/// Without `vectors`, these give only the values.
Results eigh(Workspace& w, const Matrix& a, bool vectors);
/// `a` is not wide.
Results svd(Workspace& w, const Matrix& a, bool vectors);

}  // namespace kiln::detail::passes::linalg
