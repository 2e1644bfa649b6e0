// A CPU reads a line from memory before it overwrites it, unless one aligned store streams all of
// it. Rows of most lengths do not start on lines, so their results cost half as much traffic again.
// Software write combining (Wassenberg and Sanders, 2011) stores them on chip, where alignment is
// of no account, and streams each line from there once it is complete:
//
//                                   write buffer for y
//   serial i:                       serial i:
//                                     rewind y for 101 more
//     serial k by 16:    becomes      serial k by 16:
//       y[101 i + k] = ...              y[101 i + k] = ...
//                                       drain y before 101 i + k - 64
//
// Lines leave a few at a time, among the arithmetic, since a burst of them would stall the core.
// The array is rewound so that it stays in the first cache.

#include "passes/transforms/combine_writes.hpp"

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/transforms/store_path.hpp"

namespace kiln::detail::passes::transform {
namespace {

/// Lines that stay in the buffer, so that none is loaded while its stores are still on their way.
constexpr std::int64_t lag_lines = 4;
/// A rewind moves up to one trip, so the array holds several.
constexpr std::int64_t least_trips = 4, least_array_bytes = 8 << 10;
/// Loops within a trip of this size need not check for room.
constexpr std::int64_t small_bytes = 4 << 10;
constexpr std::int64_t most_unrolled_lines = 8;
constexpr std::int64_t segments_ahead = 4;

/// Where a write buffer's statements go.
struct Places {
  PathLevel buffer;   ///< the outermost level that has a segment
  PathLevel trip;     ///< the body of the innermost loop that fills it in order, or `buffer` again
  PathLevel rewound;  ///< the outermost from `buffer` to `trip` that is small, or else `trip`
  std::int64_t apart = 0;  ///< how far the segments lie from each other, if a group has several
};

/// A row that is reduced twice before it is stored does most of its arithmetic in the second
/// reduction, which this gives. The loop that stores it is a third `Reduction`.
Block* work_away_from_stores(Block& block) {
  std::vector<Block*> reductions;
  for (Statement& statement : block) {
    For* loop = statement.as<For>();
    if (loop != nullptr && loop->is_lockstep()) return work_away_from_stores(loop->body);
    if (statement.as<Reduction>() != nullptr) reductions.push_back(statement.body());
  }
  return reductions.size() > 2 ? reductions[1] : nullptr;
}

/// The first serial loop in a block, or the innermost of the pieces into which that is split.
For* first_serial_loop(Block& block) {
  for (Statement& statement : block) {
    if (statement.body() == nullptr) continue;
    For* const loop = statement.as<For>();
    For* const inner = first_serial_loop(*statement.body());
    if (loop != nullptr && loop->kind == LoopKind::serial)
      return inner != nullptr && inner->axis == loop->axis ? inner : loop;
    if (inner != nullptr) return inner;
  }
  return nullptr;
}

std::optional<Places> find_places(LoopNest& loops, const CombineWrites& combine) {
  const std::vector<PathLevel> path = path_to_store(loops, combine.store);
  const auto first = std::ranges::find_if(path, [](auto& it) { return it.segment.has_value(); });
  // A buffer's segment cannot be a tile, since the rest of a peeled loop has smaller ones.
  const auto walks_tiles = [](const PathLevel& it) {
    return it.loop != nullptr &&
           (it.loop->count > 1 || (it.loop->is_peeled() && it.loop->step > 1));
  };
  if (first == path.end() || std::any_of(path.begin(), first, walks_tiles)) return std::nullopt;

  const int element = size_of(loops.nest->buffers[loops.nest->stores[combine.store].buffer].dtype);
  const auto is_short = [&](const PathLevel& it) {
    return it.segment->length * element <= combine.most_trip_bytes;
  };
  Places places{*first, *first, *first};
  if (first != path.begin() && first[-1].loop != nullptr) {
    const Nest& nest = *loops.nest;
    const For& loop = *first[-1].loop;
    places.apart =
        loop.step * nest.indices.slope(nest.stores[combine.store].address, loop.axis).value_or(0);
  }
  for (auto level = first; level + 1 != path.end() && is_in_order(level[0], level[1]); ++level) {
    if (level[1].segment->length == level->segment->length) continue;
    places.trip = level[1];
    if (places.rewound.segment->length * element > small_bytes) places.rewound = level[1];
    if (is_short(places.trip) && work_away_from_stores(*places.trip.block) != nullptr) break;
  }
  return is_short(places.trip) ? std::optional(places) : std::nullopt;
}

void forget_prefetches(Block& block, BufferId buffer) {
  std::erase_if(block, [&](const Statement& it) {
    return it.as<Prefetch>() != nullptr && it.as<Prefetch>()->buffer == buffer;
  });
  for (Statement& statement : block) {
    if (statement.body() != nullptr) forget_prefetches(*statement.body(), buffer);
  }
}

/// If a loop in the trip crosses the whole of one of its axes, that loop drains the trip before, at
/// its own pace.
void add_drain(Nest& nest, std::size_t store, const PathLevel& trip, std::int64_t line) {
  ir::IndexPool& pool = nest.indices;
  const ir::Index address = nest.stores[store].address;
  const Segment& segment = *trip.segment;
  Block* const work = work_away_from_stores(*trip.block);
  For* const loop = first_serial_loop(work != nullptr ? *work : *trip.block);
  const std::int64_t slope = loop != nullptr ? pool.slope(address, loop->axis).value_or(0) : 0;
  const auto lines_for = [&](std::int64_t elements) {
    const std::int64_t lines = ceil_div(elements, line);
    return lines <= most_unrolled_lines ? static_cast<int>(lines) : 0;
  };
  if (slope == 0 || slope * pool.extent(loop->axis) > segment.length) {
    trip.block->emplace_back(
        Drain{store, pool.linear(address, 1, -lag_lines * line), lines_for(segment.length)});
    return;
  }
  const ir::Index start = pool.substitute(address, {{loop->axis, ir::Index::zero}});
  const std::int64_t pace = segment.length / pool.extent(loop->axis);
  const ir::Index progress = pool.linear(pool.variable(loop->axis), pace, -segment.length);
  loop->body.emplace_back(Drain{store, pool.add(start, progress), lines_for(pace * loop->step)});
}

}  // namespace

std::int64_t combined_bytes(const CombineWrites& combine, LoopNest loops) {
  const Nest& nest = *loops.nest;
  const Store& store = nest.stores[combine.store];
  if (store.mask != no_term || store.mode != ir::op::ScatterMode::assign || !nest.limits.empty() ||
      !nest.bounds.empty() || std::ranges::count(nest.stores, store.buffer, &Store::buffer) > 1) {
    return 0;
  }
  const std::optional<Places> places = find_places(loops, combine);
  return places ? places->buffer.segment->length * size_of(nest.buffers[store.buffer].dtype) : 0;
}

void apply(const CombineWrites& combine, LoopNest& loops) {
  if (combined_bytes(combine, loops) == 0) fail("the writes of a store cannot be combined");
  Nest& nest = loops.edit();
  const BufferId output = nest.stores[combine.store].buffer;
  const DType dtype = nest.buffers[output].dtype;
  const std::int64_t line = combine.line_bytes / size_of(dtype);
  for (Block& kernel : loops.kernels) forget_prefetches(kernel, output);

  const auto [buffer, trip, rewound, apart] = find_places(loops, combine).value();
  if (trip.block != buffer.block) add_drain(nest, combine.store, trip, line);
  // A power of two, so that similar sizes share a kernel.
  auto capacity = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(rewound.segment->length));
  if (rewound.block != buffer.block) {
    capacity = std::max(least_trips * capacity, least_array_bytes / size_of(dtype));
    rewound.block->insert(rewound.block->begin(), Rewind{combine.store, rewound.segment->length});
  }
  // Beside that, the array has the line at either end of the segment, and one that is incomplete.
  const BufferId array = nest.add_buffer(
      {.role = Buffer::Role::scratch, .dtype = dtype, .count = capacity + (3 * line)});
  buffer.block->insert(buffer.block->begin(),
                       {Allocate{array, kernel::Space::shared},
                        WriteBuffer{combine.store, array, buffer.segment->axis,
                                    buffer.segment->span, segments_ahead * apart}});
}

}  // namespace kiln::detail::passes::transform
