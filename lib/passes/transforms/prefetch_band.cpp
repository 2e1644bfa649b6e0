// A band of a pipeline loads, makes its turns on chip, and stores. A core does these one after
// another, so the time for memory would add to the rest. This spreads the fetching over the turns:
//
//   for band:                          for band:
//     load                               load
//     for t in turns:                    for t in turns:
//       compute            becomes         prefetch piece t of what the next band loads and stores
//     store                                compute
//                                        store

#include <algorithm>
#include <bit>
#include <map>

#include "ir/support.hpp"
#include "passes/transforms/accesses.hpp"
#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes::transform {
namespace {

/// More at once would wait for each other.
constexpr std::int64_t most_lines = 8;

/// What a stage that copies a tensor in or out touches in memory.
struct Copy {
  BufferId buffer = 0;
  ir::Index index{};
  std::vector<ir::Var> axes;  ///< of its loops, outermost first. The last is contiguous
};

void find_copies(const Nest& nest, const For& loop, std::vector<ir::Var> axes,
                 std::vector<Copy>& copies) {
  if (axes.empty() || axes.back() != loop.axis) axes.push_back(loop.axis);
  for (const Statement& statement : loop.body) {
    if (const For* inner = statement.as<For>()) find_copies(nest, *inner, axes, copies);
  }
  for (const Access& it : accesses_in(nest, loop.body)) {
    if (axes.size() > 1 && nest.indices.slope(it.index, loop.axis) == 1 &&
        std::ranges::count(copies, it.buffer, &Copy::buffer) == 0) {
      copies.push_back({it.buffer, it.index, axes});
    }
  }
}

/// A loop that fetches one turn's share of a copy's next band.
For share_of(const Copy& copy, const PrefetchBand& prefetch, Nest& nest) {
  ir::IndexPool& pool = nest.indices;
  const std::int64_t turns = pool.extent(nest.turn);
  const std::int64_t to_a_line = prefetch.line_bytes / size_of(nest.buffers[copy.buffer].dtype);
  const std::int64_t lines = ceil_div(pool.extent(copy.axes.back()) - 1, to_a_line) + 1;

  Shape pieces;  // along each axis
  for (const ir::Var axis : std::span(copy.axes).first(copy.axes.size() - 1))
    pieces.push_back(nest.slides(axis) ? prefetch.rows : pool.extent(axis));
  pieces.push_back(
      std::clamp(turns / ir::element_count(pieces), ceil_div(lines, most_lines), lines));
  const std::int64_t lines_each = ceil_div(lines, pieces.back());
  const std::int64_t count = ir::element_count(pieces);

  const std::int64_t trips = ceil_div(count, turns);
  const ir::Var trip = nest.rows.emplace_back(pool.add_variable(trips));
  const ir::Index piece =
      pool.add(pool.linear(pool.variable(nest.turn), trips), pool.variable(trip));
  const Position at = pool.unflatten(pool.min(piece, pool.constant(count - 1)), pieces);
  std::map<ir::Var, ir::Index> bindings;
  for (std::size_t i = 0; i < at.size(); ++i) {
    const ir::Index next_band = pool.linear(pool.variable(nest.band), prefetch.rows, prefetch.rows);
    bindings[copy.axes[i]] = nest.slides(copy.axes[i]) ? pool.add(next_band, at[i]) : at[i];
  }
  bindings[copy.axes.back()] = pool.linear(at.back(), lines_each * to_a_line);

  For loop{.axis = trip};
  loop.body.emplace_back(Prefetch{.buffer = copy.buffer,
                                  .index = pool.substitute(copy.index, bindings),
                                  .lines = static_cast<int>(lines_each)});
  return loop;
}

}  // namespace

void apply(const PrefetchBand& prefetch, LoopNest& loops) {
  Nest& nest = loops.edit();
  Block* band = nullptr;
  Block* turn = nullptr;
  for_each<For>(loops.kernels.front(), [&](For& loop) {
    if (loop.axis == nest.band) band = &loop.body;
    if (loop.axis == nest.turn) turn = &loop.body;
  });
  if (band == nullptr || turn == nullptr) fail("only the turns of a band can prefetch the next");

  std::vector<Copy> copies;
  for (const Statement& statement : *band) {
    const For* stage = statement.as<For>();
    if (stage != nullptr && stage->axis != nest.turn) find_copies(nest, *stage, {}, copies);
  }
  copies.resize(std::min<std::size_t>(copies.size(), ir::max_vars - nest.indices.variable_count()));

  // They are dealt out among the stages of the turn.
  const auto is_stage = [](const Statement& it) { return it.as<For>() != nullptr; };
  const auto stages = static_cast<std::size_t>(std::ranges::count_if(*turn, is_stage));
  std::size_t stage = 0;
  Block body;
  for (Statement& statement : *turn) {
    if (is_stage(statement)) {
      for (std::size_t i = stage++; i < copies.size(); i += stages)
        body.emplace_back(share_of(copies[i], prefetch, nest));
    }
    body.push_back(std::move(statement));
  }
  *turn = std::move(body);
}

}  // namespace kiln::detail::passes::transform
