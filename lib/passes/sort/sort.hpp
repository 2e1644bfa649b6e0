#pragma once

#include "ir/kernel/program.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// A sort of `rows` rows of a contiguous tensor, whose elements are `stride` apart.
struct SortProblem {
  static SortProblem of(const ir::Type& type, const ir::op::Sort& sort);

  [[nodiscard]] std::int64_t count() const { return rows * length; }

  DType dtype = DType::f32;
  std::int64_t rows = 1, length = 0, stride = 1;
  bool descending = false;
  bool values = true, indices = true;  ///< which results are wanted
  DType index = DType::i64;            ///< of positions and counts inside kernels
};

/// Launches whose first buffers are the tensor and the wanted results, values first. They list no
/// last uses. Rows that fit on chip take one kernel; longer ones take a radix round for each digit,
/// from the lowest, which keeps equal elements in order.
ir::Program sort_program(const SortProblem& problem, const ir::Target& target);

}  // namespace kiln::detail::passes
