#include "passes/transforms/store_path.hpp"

#include <algorithm>
#include <map>

namespace kiln::detail::passes::transform {
namespace {

/// What the loops so far leave of each axis of an address.
using Ranges = std::map<ir::Var, std::int64_t>;

bool makes(const Statement& statement, std::size_t store) {
  if (const auto* write = statement.as<Write>())
    return std::ranges::count(write->stores, store) > 0;
  return statement.body() != nullptr &&
         std::ranges::any_of(*statement.body(), [&](const auto& it) { return makes(it, store); });
}

Statement* maker_in(Block& block, std::size_t store) {
  const auto found = std::ranges::find_if(block, [&](const auto& it) { return makes(it, store); });
  return found != block.end() ? &*found : nullptr;
}

/// Each axis must step over exactly what those inside it cover, and they must be whole.
std::optional<Segment> segment_of(const ir::IndexPool& pool, ir::Index address,
                                  const Ranges& ranges) {
  std::multimap<std::int64_t, ir::Var> by_slope;
  for (const auto& [axis, range] : ranges) {
    if (range > 1) by_slope.emplace(pool.slope(address, axis).value_or(0), axis);
  }
  std::optional<Segment> segment;
  for (const auto& [slope, axis] : by_slope) {
    if (segment ? slope != segment->length || segment->span < pool.extent(segment->axis)
                : slope != 1)
      return std::nullopt;
    segment = {axis, ranges.at(axis), slope * ranges.at(axis)};
  }
  return segment;
}

}  // namespace

std::vector<PathLevel> path_to_store(LoopNest& loops, std::size_t store) {
  const ir::IndexPool& pool = loops.nest->indices;
  const ir::Index address = loops.nest->stores[store].address;
  Ranges ranges;
  for (const auto& [id, slope] : pool.sum(address).terms) {
    const ir::Atom& atom = pool.atom(id);
    if (atom.kind != ir::Atom::Kind::variable || slope < 0) return {};
    ranges[atom.id] = pool.extent(atom.id);
  }

  std::vector<PathLevel> path;
  for (Block* block = &loops.kernels.back(); block != nullptr;) {
    Statement* const next = maker_in(*block, store);
    if (next == nullptr) return {};
    const For* loop = next->as<For>();
    PathLevel level{block, segment_of(pool, address, ranges), loop, true};
    if (loop != nullptr && pool.extent(loop->axis) > 1) {
      if (!ranges.contains(loop->axis) || loop->tail == Tail::shift) return {};
      // Every statement inside a lockstep loop is run for all its trips at once.
      if (std::int64_t& range = ranges[loop->axis]; !loop->is_lockstep()) {
        level.is_one_trip = range == 1 || (range <= loop->step && !loop->is_peeled());
        range = std::min(range, span_of(*loop, range));
      }
    }
    if (loop == nullptr || loop->kind != LoopKind::grid) path.push_back(level);
    block = next->body();
  }
  return path;
}

bool is_in_order(const PathLevel& outer, const PathLevel& inner) {
  return inner.segment && (outer.is_one_trip || outer.loop->axis == outer.segment->axis);
}

}  // namespace kiln::detail::passes::transform
