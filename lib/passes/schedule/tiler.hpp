#pragma once

#include <initializer_list>
#include <map>

#include "passes/schedule/context.hpp"

// The vocabulary of the generators. They size tiles only by thresholds, powers of two and the facts
// in loops/sizes.hpp, so that similar sizes get the same kernel.

namespace kiln::detail::passes {

/// One loop of a tile.
struct Cut {
  LoopKind kind = LoopKind::unrolled;
  int count = 1;
  std::optional<int> dimension;  ///< of threads, unless they take the next that is free
};
inline Cut lanes(int count) { return {LoopKind::lane, count}; }
inline Cut threads(int count, std::optional<int> dimension = {}) {
  return {LoopKind::thread, count, dimension};
}
inline Cut unrolled(int count) { return {LoopKind::unrolled, count}; }

/// The loops of a tile, from neighbouring elements outwards.
using Cuts = std::vector<Cut>;

std::int64_t elements_in(const Cuts& cuts);
int count_of(const Cuts& cuts, LoopKind kind);

/// What happens to the reductions that a schedule does not share between lanes or threads.
struct Unrolling {
  int whole = 1;  ///< an axis that is no longer than this has no loop
  int steps = 1;  ///< a longer one is unrolled by this
};

/// Writes a schedule a tile at a time. Each call is a few transforms.
class Tiler {
 public:
  Tiler(const SchedulingContext& context, std::string_view label);

  /// Splits an axis and binds the new loops. Threads that are bound first are neighbours.
  void tile(Axis row, const Cuts& cuts);
  /// The same for all reductions at one depth. With no lanes or threads, a short one is unrolled.
  void tile_reductions(int depth, const Cuts& cuts, Unrolling others);
  void handle_tail(Axis axis, Tail tail);

  /// An axis for the grid. With a span, a group loops over that many elements, in whole tiles.
  struct Share {
    Axis axis;
    std::int64_t span = 0;
  };
  /// Gives what is left of the rows to the grid. Groups that follow each other are neighbours along
  /// the first.
  void distribute(std::initializer_list<Share> shares);

  /// Deals the row's one reduction out in chunks of about that length.
  void split_reduction(std::int64_t chunk);

  void apply(Transform transform) { schedule_.apply(std::move(transform)); }
  /// Lets the large buffers with that role bypass the caches.
  void stream(Buffer::Role role);

  [[nodiscard]] const LoopNest& loops() const { return schedule_.loops; }
  [[nodiscard]] std::int64_t tile_of(Axis axis) const;
  [[nodiscard]] int group_size() const { return group_size_; }
  [[nodiscard]] Schedule finish() const;

 private:
  void cut(Axis axis, const Cuts& cuts);
  void claim_dimensions(const Cuts& cuts);

  const SchedulingContext* context_;
  Schedule schedule_;
  std::map<std::pair<ir::Var, int>, std::int64_t> tiles_;
  int dimensions_ = 0, group_size_ = 1;
};

/// The largest power of two, up to `most`, such that as many copies of `size` fit the budget.
int copies_within(int budget, int size, int most);

/// The least power of two that is no smaller than `value`, but at most `most`.
int power_of_two_for(std::int64_t value, int most);

/// The longest reduction to unroll whole, with that many rows to a thread.
int longest_unrolled(const Profile& profile, int rows, int budget);

}  // namespace kiln::detail::passes
