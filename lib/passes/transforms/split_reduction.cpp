// With too few rows to fill a device, the groups must share each row's reduction:
//
//   grid i:                               grid k in chunks, counted by c:
//     sum = reduction over k    becomes     grid i:
//     y[i] = sqrt(sum)                        partial[c, i] = reduction over the chunk
//
// and a second nest, scheduled on its own, computes y[i] = sqrt(sum over c of partial[c, i]).
//
// A scan is done by reduce-then-scan: one kernel leaves the total of each chunk, and the next
// starts each chunk from the totals before it. No group waits for another, so any device runs it.

#include <algorithm>

#include "ir/support.hpp"
#include "passes/loops/dead_code.hpp"
#include "passes/nest/states.hpp"
#include "passes/transforms/chunks.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes {
namespace transform {
namespace {

bool is_scan_along(const Term& term, ir::Var axis) {
  return term.kind == Term::Kind::scan && term.var == axis;
}

/// For each term, the longest chain of scans along the axis that it waits for.
std::vector<std::size_t> scans_below(const Nest& nest, ir::Var axis) {
  std::vector<std::size_t> below(nest.size());
  for (TermId id = 0; id < nest.size(); ++id) {
    for (const TermId input : nest.inputs(id))
      below[id] = std::max(below[id], below[input] + (is_scan_along(nest[input], axis) ? 1 : 0));
  }
  return below;
}

/// The kernel that leaves the totals of the scans that wait for exactly `level` others.
Block totals_kernel(const Nest& nest, Block kernel, const std::vector<std::size_t>& below,
                    std::size_t level) {
  for_each<Write>(kernel, [](Write& write) { write.stores.clear(); });
  for (Accumulator& accumulator : row_reductions(kernel).front()->accumulators) {
    accumulator.partial.clear();
    if (below[accumulator.term] == level) std::swap(accumulator.partial, accumulator.earlier);
  }
  remove_dead_statements(nest, kernel);
  return kernel;
}

}  // namespace

void apply(const SplitReduction& split, LoopNest& loops) {
  const For& walk = *first_loop_of(loops.kernels.front(), split.axis);
  if (walk.kind != LoopKind::serial) fail("a reduction with no serial loop is split");
  Chunks chunks(loops, {split.axis, walk.step, LoopKind::grid, split.chunks}, false);
  chunks.leave_results_to_finishing_nest();

  const Nest& nest = *loops.nest;
  const std::vector<std::size_t> below = scans_below(nest, split.axis);
  std::size_t levels = 0;
  for (Accumulator& accumulator : row_reductions(loops.kernels.front()).front()->accumulators) {
    if (chunks.count() == 1 || !is_scan_along(nest[accumulator.term], split.axis)) continue;
    accumulator.earlier = chunks.state_buffers(accumulator.term);
    levels = std::max(levels, below[accumulator.term] + 1);
  }
  for (std::size_t level = 0; level < levels; ++level) {
    loops.kernels.insert(loops.kernels.end() - 1,
                         totals_kernel(nest, loops.kernels.back(), below, level));
  }
  remove_dead_statements(nest, loops.kernels.back());
}

}  // namespace transform

std::optional<Nest> finishing_nest(const LoopNest& loops) {
  const Block& kernel = loops.kernels.back();
  std::vector<bool> made(loops.nest->stores.size());
  for_each<Write>(kernel, [&](const Write& write) {
    for (const std::size_t store : write.stores) made[store] = true;
  });
  if (std::ranges::count(made, false) == 0) return std::nullopt;

  Nest rest = *loops.nest;
  rest.stores.clear();
  for (std::size_t store = 0; store < made.size(); ++store) {
    if (!made[store]) rest.stores.push_back(loops.nest->stores[store]);
  }
  const ir::Var chunk = kernel.front().as<For>()->counter;
  const auto merge_partial_results = [&](Nest& into, TermId old, Term& term) {
    for_each<Reduction>(kernel, [&](const Reduction& reduction) {
      const auto found = std::ranges::find(reduction.accumulators, old, &Accumulator::term);
      if (found == reduction.accumulators.end() || found->partial.empty()) return;
      std::vector<TermId> operands;
      for (const BufferId buffer : found->partial) {
        operands.push_back(into.add({.kind = Term::Kind::load,
                                     .dtype = into.buffers[buffer].dtype,
                                     .index = reduction.address,
                                     .buffer = buffer}));
      }
      const auto fed = static_cast<std::ptrdiff_t>(fed_operands(term));
      operands.insert(operands.end(), term.operands.begin() + fed, term.operands.end());
      term.operands = std::move(operands);
      term.var = chunk;
      term.feed = Term::Feed::states;
    });
  };
  rest = rest.rewritten(rest.indices, {}, merge_partial_results);
  return rest.rewritten(rest.indices, {});  // which drops the terms that fed the reductions
}

}  // namespace kiln::detail::passes
