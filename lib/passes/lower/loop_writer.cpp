// The loops of an axis are of three sorts. The outer ones only narrow the axis's window. The one
// just outside the tile steps through that window, and deals with the tile that overhangs. The tile
// itself turns the window into a position, and perhaps a mask, for each unrolled copy.

#include "passes/lower/loop_writer.hpp"

#include <bit>
#include <numeric>

#include <algorithm>
#include <array>
#include <utility>
#include "ir/support.hpp"
#include "passes/loops/sizes.hpp"
#include "passes/lower/interior.hpp"

namespace kiln::detail::passes {
namespace {

class LoopWriter {
 public:
  LoopWriter(Emitter& emitter, const For& loop, const Site& site, const BlockWriter& write_block)
      : emitter_(emitter),
        context_(emitter.context),
        b_(context_.b),
        loop_(loop),
        site_(site),
        write_block_(write_block),
        extent_(context_.pool.extent(loop.axis)),
        ends_early_(context_.nest.limits.contains(loop.axis)),
        tile_(loop.is_lockstep() ? Tile::from(loop, context_.target)
                                 : Tile::in(loop.body, loop.axis, context_.target)) {
    if (loop.kind != LoopKind::serial) site_.parallel_axes.push_back(loop.axis);
    const auto open = site.windows.find(loop.axis);
    window_ = open != site.windows.end() ? open->second
                                         : Window{.first = context_.number(0),
                                                  .limit = context_.end_of(loop.axis),
                                                  .masked = !divides(tile_.size())};
    const auto bounds = context_.nest.bounds.find(loop.axis);
    if (bounds != context_.nest.bounds.end() && loop.kind == LoopKind::serial)
      keep_within(bounds->second);
    if (loop.overlap > 0) overlap_next_group();
  }

  void write(const Grid& grid) {
    if (loop_.is_lockstep()) {
      enter_tile(window_);
    } else if (loop_.kind == LoopKind::grid) {
      write_grid_loop(grid.trip(loop_));
    } else if (narrows()) {
      step_through(window_.first, window_.limit, loop_.step, [&](Value first) {
        Window part = part_of_window(first, context_.number(loop_.step));
        part.resumed = b_.less(window_.first, first);
        write_body(part);
      });
    } else if (loop_.tail == Tail::align) {
      aligned_tiles();
    } else if (loop_.tail == Tail::peel || (shifts() && tile_.lanes() > 1)) {
      whole_tiles_then_rest();
    } else if (divides(loop_.step)) {
      whole_tiles(window_.first, window_.limit);
    } else {
      step_through(window_.first, window_.limit, loop_.step, [&](Value at) { guarded_tile(at); });
    }
  }

 private:
  /// Leaves out the whole steps that lie outside them.
  void keep_within(const Bounds& bounds) {
    Indexing& indexing = emitter_.indexing;
    const auto whole_steps = [&](ir::Index index, std::int64_t more) {
      const Value at = b_.add(indexing.value(indexing.evaluate(index, site_.points->front())),
                              context_.number(more));
      return b_.sub(at, b_.remainder(at, loop_.step));
    };
    window_.first = whole_steps(bounds.first, 0);
    window_.limit =
        b_.compute(ScalarOp::min, {window_.limit, whole_steps(bounds.end, loop_.step - 1)});
  }

  void overlap_next_group() {
    const Value extent = context_.end_of(loop_.axis);
    const bool aligns = loop_.tail == Tail::align;
    const Value more = aligns ? steps_to_alignment(window_.limit) : context_.number(loop_.overlap);
    window_.limit = context_.end_of(window_.limit, more, extent);
    if (!aligns) return;
    const Value first = window_.first;
    window_.first = b_.select(b_.equal(first, context_.number(0)), first,
                              context_.end_of(first, steps_to_alignment(first), extent));
  }

  Value past_step(Value x) {
    return b_.compute(ScalarOp::bit_and, {x, context_.number(loop_.step - 1)});
  }

  Value steps_to_alignment(Value position) {
    Point start{&site_.points->front(), {loop_.axis, {position, 1}}};
    const Value address = emitter_.indexing.value(emitter_.indexing.evaluate(loop_.aligned, start));
    return past_step(b_.sub(context_.number(0), address));
  }

  [[nodiscard]] bool narrows() const {
    const For* next = first_loop_of(loop_.body, loop_.axis);
    return next != nullptr && !next->is_lockstep();
  }

  [[nodiscard]] bool divides(std::int64_t count) const {
    return loop_.tail == Tail::none || known_factor(extent_) % count == 0;
  }

  [[nodiscard]] bool shifts() const {
    return loop_.tail == Tail::shift && !ends_early_ && !divides(loop_.step) &&
           extent_ > loop_.step;
  }

  void step_through(Value first, Value limit, std::int64_t step,
                    const std::function<void(Value)>& body) {
    b_.for_range(first, limit, context_.number(step), body);
  }

  Window part_of_window(Value first, Value length) {
    Window part = window_;
    part.first = first;
    part.limit = context_.end_of(first, length, window_.limit);
    if (ends_early_) part.limit = b_.compute(ScalarOp::max, {part.limit, first});
    return part;
  }

  void write_body(const Window& window) {
    if (first_loop_of(loop_.body, loop_.axis) == nullptr) {
      enter_tile(window);
      return;
    }
    Site inner = site_;
    inner.windows[loop_.axis] = window;
    write_block_(loop_.body, inner);
  }

  void write_grid_loop(Value trip) {
    std::vector<Point> counted;
    if (loop_.counter != no_var) {
      counted = points_within(*site_.points, {{loop_.counter, {trip, 1}}});
      site_.points = &counted;
      window_.counter = loop_.counter;
      window_.chunk = trip;
      window_.chunks = trips_of(loop_, extent_);
    }
    if (loop_.deals_chunks()) {
      // The first few chunks have one step more than the others.
      const std::int64_t steps = ceil_div(extent_, loop_.step);
      const Value step = context_.number(loop_.step);
      const Value each = context_.count(steps / loop_.count);
      const Value longer = context_.count(steps % loop_.count);
      const Value extra = b_.cast(b_.less(trip, longer), context_.index_type);
      const Value before = b_.add(b_.mul(trip, each), b_.compute(ScalarOp::min, {trip, longer}));
      write_body(part_of_window(b_.mul(before, step), b_.mul(b_.add(each, extra), step)));
    } else if (narrows()) {
      const Value span = context_.count(loop_.step);
      write_body(part_of_window(b_.mul(trip, span), span));
    } else if (ends_early_) {
      tile_or_nothing(b_.mul(trip, context_.number(loop_.step)));
    } else {
      guarded_tile(b_.mul(trip, context_.number(loop_.step)));
    }
  }

  /// The grid covers the bound of an axis, so a group's whole tile may lie past its end. A group
  /// that shares a reduction must still leave its total.
  void tile_or_nothing(Value origin) {
    const bool is_row = (context_.nest.row_vars() & ir::bit(loop_.axis)) != 0;
    if (is_row && may_branch()) {
      b_.if_then(b_.less(origin, window_.limit), [&] { guarded_tile(origin); });
    } else {
      write_body(tile_at(origin, true));
    }
  }

  [[nodiscard]] bool may_branch() const {
    return context_.target.barriers_in_branches || !has_barriers(loop_.body);
  }

  [[nodiscard]] Window tile_at(Value origin, bool masked) const {
    Window window = window_;
    window.first = origin;
    window.masked = masked;
    return window;
  }

  void shifted_tile(Value origin) {
    const Value last = b_.sub(window_.limit, context_.number(loop_.step));
    Window window = tile_at(b_.compute(ScalarOp::min, {origin, last}), false);
    window.unshifted = origin;
    write_body(window);
  }

  /// A tile that may or may not overhang.
  void guarded_tile(Value origin) {
    if (shifts()) {
      shifted_tile(origin);
    } else if (loop_.tail == Tail::branch && may_branch() && !divides(loop_.step)) {
      const Value whole = b_.at_most(b_.add(origin, context_.number(loop_.step)), window_.limit);
      b_.if_then(
          whole, [&] { write_body(tile_at(origin, false)); },
          [&] { write_body(tile_at(origin, true)); });
    } else {
      write_body(tile_at(origin, !divides(loop_.step)));
    }
  }

  /// Whether threads meet inside a block, or around it, in the reduction that it is a part of.
  [[nodiscard]] bool has_barriers(const Block& block) const {
    bool found = false;
    const auto is_shared = [&](const Block& inside, ir::Var axis) {
      return Tile::in(inside, axis, context_.target).threads() > 1;
    };
    for_each<Barrier>(block, [&](const Barrier& /*barrier*/) { found = true; });
    for_each<Reduction>(block, [&](const Reduction& it) { found |= is_shared(it.body, it.axis); });
    for_each<Prefix>(block, [&](const Prefix& /*scans*/) { found |= tile_.threads() > 1; });
    return found;
  }

  [[nodiscard]] Tile rolled_tile() const {
    return tile_.rolled(tile_.is_vector && tile_.threads() > 1 && divides(tile_.strip()));
  }

  /// With no unrolling, so that the rest adds little code.
  void write_rest(Value first, Value limit) {
    const std::int64_t step = rolled_tile().size();
    step_through(first, limit, step, [&](Value origin) {
      Window window = tile_at(origin, !divides(step) || window_.starts_anywhere);
      window.rolled = true;
      write_body(window);
    });
  }

  /// Null unless the loop can walk through the interior of its body with no test for each tile.
  [[nodiscard]] const Interior* interior_in_one_range() const {
    const auto found = emitter_.interiors.find(tile_.body);
    const auto is_tile = [&](const Statement& it) {
      return it.as<For>() != nullptr && it.as<For>()->axis == loop_.axis;
    };
    if (found == emitter_.interiors.end() || tile_.lanes() == 1 || narrows() ||
        std::ranges::none_of(loop_.body, is_tile)) {
      return nullptr;
    }
    return is_one_range(context_.pool, found->second, loop_.axis) ? &found->second : nullptr;
  }

  void whole_tiles(Value first, Value limit) {
    const auto tiles = [&](Value from, Value to, std::optional<bool> is_interior) {
      site_.is_interior = is_interior;
      step_through(from, to, loop_.step, [&](Value origin) { write_body(tile_at(origin, false)); });
      site_.is_interior.reset();
    };
    const Interior* interior = interior_in_one_range();
    if (interior == nullptr) return tiles(first, limit, std::nullopt);

    std::vector<Point> points =
        points_within(*site_.points, tile_.coordinates(emitter_, loop_.axis, context_.number(0)));
    const auto [begin, end] = interior_range(emitter_, *interior, loop_, points, first, limit);
    ends_and_middle(
        {first, begin, end, limit}, [&](Value from, Value to) { tiles(from, to, false); },
        [&](Value from, Value to) { tiles(from, to, true); });
  }

  /// Walks the three ranges between four places in order. The ends share their code, as two trips
  /// of a loop, and the second has no middle.
  void ends_and_middle(const std::array<Value, 4>& at, const std::function<void(Value, Value)>& end,
                       const std::function<void(Value, Value)>& middle) {
    const Value zero = context_.number(0);
    step_through(zero, context_.number(2), 1, [&](Value trip) {
      const Value is_first = b_.equal(trip, zero);
      end(b_.select(is_first, at[0], at[2]), b_.select(is_first, at[1], at[3]));
      middle(at[1], b_.select(is_first, at[2], at[1]));
    });
  }

  void aligned_tiles() {
    const Value first = window_.first;
    const Value limit = window_.limit;
    const Value begin = context_.end_of(first, steps_to_alignment(first), limit);
    const Value end = b_.sub(limit, past_step(b_.sub(limit, begin)));
    window_.starts_anywhere = true;
    ends_and_middle(
        {first, begin, end, limit},
        [&](Value from, Value to) {
          window_.limit = to;
          write_rest(from, to);
        },
        [&](Value from, Value to) {
          site_.aligned = loop_.aligned;
          step_through(from, to, loop_.step, [&](Value at) { write_body(tile_at(at, false)); });
        });
  }

  void whole_tiles_then_rest() {
    const std::int64_t step = loop_.step;
    const Value first = window_.first;
    const Value limit = window_.limit;
    if (extent_ < step) {
      write_rest(first, limit);
    } else if (tile_.lanes() > 1 && emitter_.indexing.has_bends(loop_.axis, step)) {
      const Value next = b_.variable(first);
      b_.loop([&] {
        b_.break_if(b_.at_most(limit, b_.get(next)));
        b_.set(next, straight_run_then_bend(b_.get(next)));
      });
    } else {
      const Value end = divides(step) ? limit : b_.sub(limit, b_.remainder(limit, step));
      whole_tiles(first, end);
      if (shifts()) {
        b_.if_then(b_.less(end, limit), [&] { shifted_tile(end); });
      } else if (!divides(step)) {
        write_rest(end, limit);
      }
    }
  }

  /// A tile that meets a wrap or an edge of a view must gather its lanes, and is a tail too. Gives
  /// where the next run starts.
  Value straight_run_then_bend(Value first) {
    const Value step = context_.number(loop_.step);
    const Value length = emitter_.indexing.straight_length(
        loop_.axis, first, b_.sub(window_.limit, first), loop_.step);
    const Value rest = b_.remainder(length, loop_.step);
    const Value end = b_.add(first, b_.sub(length, rest));
    step_through(first, end, loop_.step, [&](Value origin) {
      Window straight = tile_at(origin, false);
      straight.run_start = first;
      write_body(straight);
    });
    const Value ends_with_tile = b_.both(b_.less(first, end), b_.equal(rest, context_.number(0)));
    const Value next = b_.select(ends_with_tile, end, b_.add(end, step));
    write_rest(end, b_.compute(ScalarOp::min, {next, window_.limit}));
    return next;
  }

  /// How many elements of a tile exist for sure, where one tile of vectors is the whole axis. The
  /// kernel then serves only extents that have as many.
  [[nodiscard]] std::int64_t surely_valid(const Tile& tile) const {
    if (ends_early_) return 0;
    if (tile.lanes() == 1 || extent_ > tile.size() || window_.chunks > 1) return 0;
    const std::int64_t all_but_one = tile.size() - tile.lanes();
    return extent_ > all_but_one && !std::has_single_bit(static_cast<unsigned>(tile.copies()))
               ? all_but_one
               : static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(extent_)));
  }

  void enter_tile(const Window& window) {
    const Tile tile = window.rolled ? rolled_tile() : tile_;
    const bool whole_strips = tile.lanes() == 1 && divides(tile.strip());
    const std::int64_t valid = window.starts_anywhere ? 0 : surely_valid(tile);
    std::vector<Coordinate> coordinates = tile.coordinates(emitter_, loop_.axis, window.first);
    for (std::size_t copy = 0; copy < coordinates.size(); ++copy) {
      Coordinate& it = coordinates[copy];
      const auto position = [&] { return emitter_.indexing.value(it.at, tile.lanes()); };
      it.linear_tile = window.run_start != no_value ? tile.size() : 0;
      it.run_start = window.run_start;
      if (window.starts_anywhere) it.at.multiple = 1;
      if (window.unshifted != no_value) {
        it.at.multiple = std::gcd(it.at.multiple, known_factor(extent_));
        it.valid = b_.at_most(window.unshifted, position());
        it.overlaps = true;
      } else if (window.masked && it.at.offset + tile.lanes() > valid) {
        // A strip needs one mask if it is to be one access.
        const bool follows = whole_strips && copy % tile.strip() > 0;
        it.valid = follows ? coordinates[copy - 1].valid : b_.less(position(), window.limit);
      }
    }

    const bool skips = loop_.tail == Tail::skip && tile.threads() > 1;
    const Value is_wanted = skips ? std::exchange(coordinates[0].valid, no_value) : no_value;

    std::vector<Point> points = points_within(*site_.points, coordinates);
    Site inner = site_;
    inner.points = &points;
    inner.tile = &tile;
    inner.windows.erase(loop_.axis);
    for (const Tile::Level& level : tile.levels)
      inner.bound_dimensions |= level.kind == LoopKind::thread ? 1U << level.dimension : 0;
    b_.if_then(is_wanted,
               [&] { write_block_(tile.body != nullptr ? *tile.body : loop_.body, inner); });
  }

  Emitter& emitter_;
  Context& context_;
  kernel::Builder& b_;
  const For& loop_;
  Site site_;
  const BlockWriter& write_block_;
  std::int64_t extent_;
  bool ends_early_;
  Tile tile_;
  Window window_;
};

}  // namespace

void write_loop(Emitter& emitter, const Grid& grid, const For& loop, const Site& site,
                const BlockWriter& write_block) {
  LoopWriter(emitter, loop, site, write_block).write(grid);
}

}  // namespace kiln::detail::passes
