#include "passes/sort/plan.hpp"

#include <array>

namespace kiln::detail::passes::sort {

Plan::Plan(const SortProblem& problem, const ir::Target& target)
    : problem(problem), target(target) {
  const std::int64_t bytes = problem.count() * size_of(problem.dtype);
  input = add_slot(bytes);
  program.slots[input].input = 0;
  if (problem.values) values = program.outputs.emplace_back(add_slot(bytes));
  if (problem.indices) indices = program.outputs.emplace_back(add_slot(8 * problem.count()));
}

ir::SlotId Plan::add_slot(std::int64_t bytes, bool zeroed) {
  program.slots.push_back({.bytes = bytes, .zeroed = zeroed});
  return static_cast<ir::SlotId>(program.slots.size() - 1);
}

std::vector<Pass> Plan::add_passes(int bits) {
  std::vector<Pass> passes{{}};
  for (int shift = bits; shift < key_bits(); shift += bits) {
    Pass& last = passes.back();
    if (last.number >= 2) {
      last.to = passes[last.number - 2].to;
    } else {
      last.to = Scratch{add_slot(problem.count() * size_of(stored_item()))};
      if (separate_indices()) last.to->indices = add_slot(problem.count() * size_of(problem.index));
    }
    passes.push_back({last.number + 1, shift, last.to, std::nullopt});
  }
  return passes;
}

bool Plan::packed() const {
  return problem.indices && problem.index == DType::i32 && key_bits() <= 32;
}

DType Plan::bits_type() const {
  using enum DType;
  return std::array{u8, u16, u32, u32, u64}.at(size_of(problem.dtype) / 2);
}

int Plan::record_bytes() const {
  return size_of(stored_item()) + (separate_indices() ? size_of(problem.index) : 0);
}

}  // namespace kiln::detail::passes::sort
