#pragma once

#include <cstdint>

#include "ir/linalg.hpp"

namespace kiln::detail::passes::linalg {

/// A function of matrices and its sizes: all that decides how it is computed.
struct Problem {
  static Problem of(const ir::op::Linalg& function, std::span<const ir::Type> operands);
  /// From what a nest's term keeps: the rows of a matrix, and how many real numbers the operands
  /// have for one matrix of the stack.
  static Problem of(const ir::op::Linalg& function, std::int64_t rows, std::size_t numbers);

  /// As in `kl::linalg`.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::int64_t shorter() const { return rows < columns ? rows : columns; }
  [[nodiscard]] int parts() const { return is_complex(dtype) ? 2 : 1; }
  [[nodiscard]] bool iterates() const { return kind >= ir::op::LinalgKind::eigh; }

  /// Whether a thread can take whole matrices from its neighbours' work, element by element.
  [[nodiscard]] bool fuses() const;
  /// Whether its loops are written out, so that the matrices are in registers.
  [[nodiscard]] bool is_unrolled() const;
  /// The instructions that one matrix takes, and those that it adds to a kernel, roughly.
  [[nodiscard]] double operations() const;
  [[nodiscard]] double code_size() const;

  ir::op::LinalgKind kind{};
  bool lower = false, unit_diagonal = false;
  DType dtype = DType::f32;
  std::int64_t count = 1;  ///< of matrices
  std::int64_t rows = 0, columns = 0;
  std::int64_t right_sides = 0;  ///< the columns of a solver's b
};

/// The most elements of one matrix that a fused kernel holds.
inline constexpr std::int64_t most_fused_elements = 256;
/// A shorter stack runs for too little time to be worth much code.
inline constexpr std::int64_t few_matrices = 256;

}  // namespace kiln::detail::passes::linalg
