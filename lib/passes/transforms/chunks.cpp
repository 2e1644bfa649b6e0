#include "passes/transforms/chunks.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/loops/tile_status.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {
namespace {

BufferId add_scratch(Nest& nest, DType dtype, std::int64_t count, bool zeroed) {
  return nest.add_buffer(
      {.role = Buffer::Role::scratch, .dtype = dtype, .count = count, .zeroed = zeroed});
}

}  // namespace

Chunks::Chunks(LoopNest& loops, For loop, bool adjacent)
    : loops_(loops), nest_(loops.edit()), count_(trips_of(loop, loops.extent(loop.axis))) {
  Block& kernel = loops.kernels.front();
  ir::IndexPool& pool = nest_.indices;
  loop.counter = pool.add_variable(count_);
  ir::Index row = ir::Index::zero;
  for (const ir::Var var : nest_.rows)
    row = pool.add(pool.linear(row, pool.extent(var)), pool.variable(var));
  for (Reduction* reduction : row_reductions(kernel)) {
    if (reduction->axis != loop.axis) fail("only some of a row's reductions are dealt out");
    reduction->row = row;
    reduction->address = pool.add(pool.linear(pool.variable(loop.counter), nest_.row_count()), row);
  }

  loop.dimension = 0;
  for_each<For>(kernel, [&](For& other) {
    if (other.kind == LoopKind::grid) ++(adjacent ? other : loop).dimension;
  });
  enclose(kernel, std::move(loop));
}

std::vector<BufferId> Chunks::state_buffers(TermId term) {
  return add_buffers(nest_, state_types(nest_[term]), count_ * nest_.row_count());
}

BufferId Chunks::status_buffer(TermId term, int entries) {
  const std::int64_t words = count_ * nest_.row_count() * entries * status_words(nest_[term]);
  if (!loops_.tickets) loops_.tickets = add_scratch(nest_, DType::i32, 1, true);
  return add_scratch(nest_, DType::u64, words, true);
}

void Chunks::leave_results_to_finishing_nest() {
  const std::vector<Reduction*> reductions = row_reductions(loops_.kernels.front());
  if (reductions.size() != 1) fail("a row is split that has several reductions");
  for (Accumulator& accumulator : reductions.front()->accumulators) {
    if (nest_[accumulator.term].kind == Term::Kind::reduce)
      accumulator.partial = state_buffers(accumulator.term);
  }
  Block& row = inside_loops(loops_.kernels.front());
  row.erase(std::ranges::find_if(row, [](Statement& it) { return it.as<Reduction>(); }) + 1,
            row.end());
}

For take_outer_loop(Reduction& reduction) {
  For loop = std::move(*reduction.body.front().as<For>());
  reduction.body = std::exchange(loop.body, {});
  const For* tile = first_loop_of(reduction.body, loop.axis);
  if (loop.kind != LoopKind::serial || tile == nullptr || !tile->is_lockstep())
    fail("a reduction that is not a serial loop around a tile is given to the grid");
  loop.kind = LoopKind::grid;
  if (loop.tail == Tail::peel) loop.tail = Tail::mask;
  return loop;
}

std::vector<BufferId> add_buffers(Nest& nest, const std::vector<DType>& types, std::int64_t count) {
  std::vector<BufferId> buffers;
  buffers.reserve(types.size());
  for (const DType dtype : types) buffers.push_back(add_scratch(nest, dtype, count, false));
  return buffers;
}

}  // namespace kiln::detail::passes::transform
