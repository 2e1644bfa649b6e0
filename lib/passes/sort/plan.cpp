#include "passes/sort/plan.hpp"

#include <array>

namespace kiln::detail::passes::sort {

Plan::Plan(const SortProblem& problem, const ir::Target& target)
    : problem(problem), target(target) {
  const std::int64_t bytes = problem.count() * size_of(problem.dtype);
  input = add_buffer(bytes);
  program.buffers[input].input = 0;
  if (problem.values) values = program.outputs.emplace_back(add_buffer(bytes));
  if (problem.indices) indices = program.outputs.emplace_back(add_buffer(8 * problem.count()));
}

ir::LogicalBufferId Plan::add_buffer(std::int64_t bytes, bool zeroed) {
  program.buffers.push_back({.bytes = bytes, .zeroed = zeroed});
  return static_cast<ir::LogicalBufferId>(program.buffers.size() - 1);
}

std::vector<Round> Plan::add_rounds(int bits) {
  std::vector<Round> rounds{{}};
  for (int shift = bits; shift < key_bits(); shift += bits) {
    Round& last = rounds.back();
    if (last.number >= 2) {
      last.to = rounds[last.number - 2].to;
    } else {
      last.to = Scratch{add_buffer(problem.count() * size_of(stored_item()))};
      if (separate_indices())
        last.to->indices = add_buffer(problem.count() * size_of(problem.index));
    }
    rounds.push_back({last.number + 1, shift, last.to, std::nullopt});
  }
  return rounds;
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
