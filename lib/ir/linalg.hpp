#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/operation.hpp"

// The shapes of linear algebra, and how the compiler hands it to a library.
//
// The matrices of a library's `LinalgCall` are column-major, so their types have the last two axes
// exchanged. All have one stack. Two last results are not listed here: LAPACK's i32 `info` for each
// matrix, which is 0 for success, and a workspace of bytes. The first result starts as a copy of
// the first operand.
//
//   solve              (a, b) -> (the factors of a, x)
//   solve_triangular   (b, a) -> (x)
//   lu                 (a)    -> (the factors, the order of the rows, its sign)
//   cholesky           (a)    -> (l, with anything above its diagonal)
//   qr                 (a)    -> (r with anything below its diagonal, q)
//   eigh, eigvalsh     (a)    -> (the vectors or anything, the values)
//   svd                (a)    -> (anything, s, u, vh), where a is not wide
//   svdvals            (a)    -> (anything, s), likewise

namespace kiln::detail::ir {

/// A shape of rank 2 or more, seen as matrices.
struct Matrices {
  Shape stack;
  std::int64_t rows = 0, columns = 0;

  static Matrices of(const Shape& shape);
  /// The stack's shape followed by these extents.
  [[nodiscard]] Shape each(std::initializer_list<std::int64_t> extents) const;
  [[nodiscard]] std::int64_t shorter() const { return rows < columns ? rows : columns; }
};

constexpr bool is_solver(op::LinalgKind kind) { return kind <= op::LinalgKind::solve_triangular; }

/// The function with the `results` that it has on operands of these types. Throws `ValueError` if
/// it does not take them.
op::Linalg linalg(op::Linalg function, std::span<const Type> operands);

/// How many of a result's last axes belong to one matrix of the stack.
std::size_t core_rank(op::LinalgKind kind, std::size_t result);

}  // namespace kiln::detail::ir
