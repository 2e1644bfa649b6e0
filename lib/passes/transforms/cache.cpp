// Two reductions of one row may need the same term, which each computes for itself:
//
//   for k: total += exp(x[k] - peak)                   for k: total += t[k] = exp(x[k] - peak)
//   for k: y[k] = exp(x[k] - peak) / total   becomes   for k: y[k] = t[k] / total
//
// This is Halide's `compute_at` the row, for a producer that has no loop of its own.

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/loops/dead_code.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {
namespace {

Block::iterator find_let(Block& body, TermId term) {
  return std::ranges::find_if(body, [&](const Statement& statement) {
    return statement.as<Let>() != nullptr &&
           std::ranges::count(statement.as<Let>()->terms, term) > 0;
  });
}

}  // namespace

void apply(const Cache& cache, LoopNest& loops) {
  Block& kernel = loops.kernels.front();
  std::vector<Reduction*> users = row_reductions(kernel);
  std::erase_if(users, [&](Reduction* reduction) {
    Block& body = inside_loops(reduction->body);
    return find_let(body, cache.term) == body.end();
  });
  if (users.size() < 2) fail("a term is cached that is not computed twice");

  // A power of two, so that similar lengths share a kernel.
  const ir::Var axis = users.front()->axis;
  const For& outer = *users.front()->body.front().as<For>();
  const std::int64_t tile = outer.is_lockstep() ? outer.count * outer.step : outer.step;
  const auto tiles = std::bit_ceil(static_cast<std::uint64_t>(ceil_div(loops.extent(axis), tile)));
  Nest& nest = loops.edit();
  ir::IndexPool& pool = nest.indices;
  ir::Index position = pool.variable(axis);
  auto count = static_cast<std::int64_t>(tiles) * tile;
  // Rows that are unrolled each have a part of the array.
  for_each<For>(kernel, [&](const For& loop) {
    if (loop.kind != LoopKind::unrolled || (nest.row_vars() & ir::bit(loop.axis)) == 0) return;
    position =
        pool.add(position, pool.linear(pool.mod(pool.variable(loop.axis), loop.count), count));
    count *= loop.count;
  });
  const DType dtype = nest[cache.term].dtype;
  const BufferId buffer =
      nest.add_buffer({.role = Buffer::Role::scratch, .dtype = dtype, .count = count});
  const TermId load =
      nest.add({.kind = Term::Kind::load, .dtype = dtype, .index = position, .buffer = buffer});
  nest.stores.push_back({.buffer = buffer, .address = position, .value = cache.term, .axis = axis});

  Block& producer = inside_loops(users.front()->body);
  producer.insert(find_let(producer, cache.term) + 1, Write{{nest.stores.size() - 1}});
  for (Reduction* user : std::span(users).subspan(1)) {
    Block& body = inside_loops(user->body);
    std::erase(find_let(body, cache.term)->as<Let>()->terms, cache.term);
    body.insert(body.begin(), Reload{cache.term, load});
  }
  Block& row = inside_loops(kernel);
  row.insert(row.begin(), Allocate{buffer});
  remove_dead_statements(nest, kernel);
}

}  // namespace kiln::detail::passes::transform
