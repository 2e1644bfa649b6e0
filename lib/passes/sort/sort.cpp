// Sorting. Where an element goes depends on its whole row, which no loop nest can say, so sorts
// have kernels of their own. Each element gives an unsigned key whose order is the sort's. In a
// short row, an element's place is the number of those that precede it. A longer row gets a
// least-significant-digit radix sort, with one stable round for each digit. There are two families
// of kernels: one for groups of a single thread, and one for groups that share memory.

#include "passes/sort/sort.hpp"

#include "passes/sort/plan.hpp"

namespace kiln::detail::passes {

SortProblem SortProblem::of(const ir::Type& type, const ir::op::Sort& sort) {
  const auto axis = static_cast<std::size_t>(sort.axis);
  const std::int64_t length = type.shape[axis];
  return {.dtype = type.dtype,
          .rows = length == 0 ? 0 : type.count() / length,
          .length = length,
          .stride = ir::row_major_strides(type.shape)[axis],
          .descending = sort.descending,
          // A count shares its word with two flags.
          .index = type.count() < (1 << 30) ? DType::i32 : DType::i64};
}

ir::Program sort_program(const SortProblem& problem, const ir::Target& target) {
  sort::Plan plan(problem, target);
  if (problem.count() == 0 || plan.program.outputs.empty()) return std::move(plan.program);
  if (target.max_group_size < sort::lanes) {
    sort::plan_serial(plan);
  } else {
    sort::plan_cooperative(plan);
  }
  return std::move(plan.program);
}

}  // namespace kiln::detail::passes
