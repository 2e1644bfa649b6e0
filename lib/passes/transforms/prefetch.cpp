// Software prefetching, where the hardware's own would leave memory idle.

#include <algorithm>
#include <map>
#include <set>

#include "passes/loops/sizes.hpp"
#include "passes/transforms/accesses.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

namespace {

/// For each load of a reduction that needs no other term, a prefetch that many steps along an axis.
Block prefetches_for(const Nest& nest, const Reduction& reduction, ir::Var along,
                     std::int64_t steps) {
  Block prefetches;
  for (const Statement& statement : inside_loops(reduction.body)) {
    if (statement.as<Let>() == nullptr) continue;
    for (const TermId id : statement.as<Let>()->terms) {
      const Term& term = nest[id];
      if (term.kind != Term::Kind::load || !nest.inputs(id).empty()) continue;
      const std::int64_t stride = nest.indices.slope(term.index, along).value_or(0);
      if (stride != 0) prefetches.emplace_back(Prefetch{term.buffer, term.index, stride * steps});
    }
  }
  return prefetches;
}

}  // namespace

// Only the first reduction of a row reads from memory and only the last writes to it, so it idles
// while the others compute. The second therefore asks for a later row, and for the lines that this
// row will be stored to, at its own pace.
void apply(const PrefetchRow& prefetch, LoopNest& loops) {
  const Nest& nest = *loops.nest;
  const std::vector<Reduction*> reductions = row_reductions(loops.kernels.front());
  const ir::Var axis = reductions.front()->axis;
  if (reductions.size() < 2 || reductions[1]->axis != axis) return;

  Block prefetches =
      prefetches_for(nest, *reductions.front(), nest.rows.back(), prefetch.rows_ahead);
  const std::int64_t rows_ahead = reductions.size() > 2 ? 0 : prefetch.rows_ahead;
  for (const Access& it : accesses_in(nest, inside_loops(reductions.back()->body))) {
    const bool bypasses_cache = std::ranges::count(loops.streamed, it.buffer) > 0 &&
                                starts_aligned(nest, it, axis, least_streamed_bytes);
    if (!it.is_store || bypasses_cache) continue;
    const std::int64_t stride = nest.indices.slope(it.index, nest.rows.back()).value_or(0);
    prefetches.emplace_back(Prefetch{it.buffer, it.index, stride * rows_ahead});
  }
  std::erase_if(prefetches, [&](const Statement& it) {
    return nest.indices.slope(it.as<Prefetch>()->index, axis) != 1;
  });
  Block& second = inside_loops(reductions[1]->body);
  second.insert(second.begin(), prefetches.begin(), prefetches.end());
}

// The prefetches follow the tile's own loads, for which other groups are waiting.
void apply(const PrefetchScan& prefetch, LoopNest& loops) {
  Reduction& reduction = *row_reductions(loops.kernels.front()).front();
  const Block prefetches =
      prefetches_for(*loops.nest, reduction, reduction.axis, prefetch.elements_ahead);
  Block& tile = inside_loops(reduction.body);
  const auto scan = std::ranges::find_if(tile, [](Statement& it) { return it.as<Prefix>(); });
  tile.insert(scan, prefetches.begin(), prefetches.end());
}

namespace {

/// `row` and `lanes` are the axes of the loops around the block that go down and across a tile.
void prefetch_in(const Nest& nest, Block& block, ir::Var row, ir::Var lanes, int rows_ahead,
                 std::set<BufferId>& done) {
  const ir::IndexPool& pool = nest.indices;
  for (Statement& statement : block) {
    For* loop = statement.as<For>();
    if (loop == nullptr || loop->axis == nest.turn) continue;
    const bool is_row =
        loop->kind == LoopKind::unrolled ||
        (loop->kind == LoopKind::serial && row == no_var && loop->axis != nest.band);
    prefetch_in(nest, loop->body, is_row ? loop->axis : row,
                loop->kind == LoopKind::lane ? loop->axis : lanes, rows_ahead, done);
  }
  if (row == no_var || lanes == no_var) return;
  std::map<BufferId, Prefetch> found;
  for (const Access& it : accesses_in(nest, block)) {
    const std::int64_t stride = pool.slope(it.index, row).value_or(0) * rows_ahead;
    if (stride != 0 && pool.slope(it.index, lanes) == 1)
      found[it.buffer] = {it.buffer, it.index, stride};
  }
  for (const auto& [buffer, prefetch] : found) {
    if (done.insert(buffer).second) block.insert(block.begin(), prefetch);
  }
}

/// The length of the rows of a matrix that an access sweeps from end to end, along two axes.
std::optional<std::int64_t> swept_row(const ir::IndexPool& pool, ir::Index index, ir::Var a,
                                      ir::Var b) {
  if (pool.slope(index, a) != 1) std::swap(a, b);
  if (pool.slope(index, a) != 1 || pool.slope(index, b) != pool.extent(a)) return std::nullopt;
  return pool.extent(a);
}

void prefetch_sweeps(const PrefetchSweeps& prefetch, const Nest& nest, Reduction& reduction,
                     std::int64_t lanes_of_rows, std::set<BufferId>& done) {
  Block& body = inside_loops(reduction.body);
  for (const Access& it : accesses_in(nest, body)) {
    const Buffer& buffer = nest.buffers[it.buffer];
    const auto row = swept_row(nest.indices, it.index, reduction.axis, nest.rows.back());
    if (!row || buffer.bytes() < prefetch.least_bytes || !done.insert(it.buffer).second) continue;
    const std::int64_t ahead = prefetch.bytes_ahead / size_of(buffer.dtype);
    const bool goes_down = nest.indices.slope(it.index, reduction.axis) != 1;
    // A few lines are walked side by side, each along its own length.
    const bool has_few_lines = is_tiny(nest.indices.extent(reduction.axis));
    const std::int64_t down = has_few_lines ? ahead / 8 : std::max(ahead, *row * 8);
    // Rows that are walked side by side are all in hand, so what comes next lies past the last.
    const std::int64_t along = is_tiny(*row) ? ahead : std::max(ahead, *row * lanes_of_rows);
    // One for a store follows it, where lowering knows whether the store bypasses the cache.
    body.insert(it.is_store ? body.end() : body.begin(),
                Prefetch{it.buffer, it.index, goes_down ? down : along});
  }
}

/// Where an access is in the middle of the nest, and so away from any wrap or edge.
std::int64_t middle_of(ir::IndexPool& pool, ir::Index index) {
  const auto middle = [&](const ir::Atom& atom) { return pool.constant(pool.extent(atom.id) / 2); };
  std::map<ir::AtomId, ir::Index> done;
  return pool.sum(pool.substitute(index, middle, done)).constant;
}

}  // namespace

void apply(const PrefetchLeads& prefetch, LoopNest& loops) {
  Nest& nest = loops.edit();
  Block& body = inside_loops(loops.kernels.front());
  std::map<BufferId, ir::Index> leads;
  for (const Access& it : accesses_in(nest, body)) {
    const Buffer& buffer = nest.buffers[it.buffer];
    // What lies beyond the rows of a narrow slice is never read.
    const bool is_dense = 4 * nest.points(nest.indices.vars(it.index)) > 3 * buffer.count;
    if (it.is_store || buffer.bytes() < prefetch.least_bytes || !is_dense) continue;
    ir::Index& lead = leads.try_emplace(it.buffer, it.index).first->second;
    if (middle_of(nest.indices, it.index) > middle_of(nest.indices, lead)) lead = it.index;
  }
  for (const auto& [buffer, index] : leads) {
    const std::int64_t ahead = prefetch.bytes_ahead / size_of(nest.buffers[buffer].dtype);
    body.insert(body.begin(), Prefetch{buffer, index, ahead});
  }
}

void apply(const PrefetchSweeps& prefetch, LoopNest& loops) {
  for (Block& kernel : loops.kernels) {
    std::set<BufferId> done;
    for_each<Prefetch>(kernel, [&](const Prefetch& it) { done.insert(it.buffer); });
    std::int64_t lanes_of_rows = 0;
    for_each<For>(kernel, [&](const For& loop) {
      if (loop.kind == LoopKind::lane && loop.axis == loops.nest->rows.back())
        lanes_of_rows = loop.count;
    });
    for (Reduction* reduction : row_reductions(kernel))
      prefetch_sweeps(prefetch, *loops.nest, *reduction, lanes_of_rows, done);
  }
}

void apply(const PrefetchTile& prefetch, LoopNest& loops) {
  std::set<BufferId> done;
  prefetch_in(*loops.nest, loops.kernels.front(), no_var, no_var, prefetch.rows_ahead, done);
}

}  // namespace kiln::detail::passes::transform
