#pragma once

#include <vector>

#include "passes/sort/sort_builder.hpp"

namespace kiln::detail::passes::sort {

/// The records that a group sorts together. It has one thread for each value of a digit.
struct TileShape {
  /// The largest that the target's shared memory holds.
  static TileShape largest(const Plan& plan);

  [[nodiscard]] int threads() const { return 1 << digit_bits; }
  [[nodiscard]] int size() const { return threads() * items; }

  int digit_bits = 8;
  int items = 1;  ///< for each thread
};

/// The sum of the values of the threads before this one. It has barriers.
Value sum_before(SortBuilder& k, int threads, Value value);

/// Orders a tile by one digit, stably, into shared memory. Each warp takes a stretch of the tile,
/// and its lanes take consecutive records at every step. The digits of each stretch are counted
/// first. A record then goes to its warp's next place for its digit, plus the number of lower lanes
/// that have that digit.
class TileSorter {
 public:
  /// Of the tile's records the first `valid`, an i32, exist.
  TileSorter(SortBuilder& k, const TileShape& shape, Value valid);

  [[nodiscard]] const Records& sorted() const { return sorted_; }

  /// Reads the tile from `first` on. Gives how many records have this thread's number as their
  /// digit, where missing ones have the highest.
  Value count(const Records& from, Value first, Value shift);
  /// Fills `sorted`, for use after a barrier. Gives where this thread's digit starts in it.
  Value arrange();

  /// Calls `body` with a position and whether it is valid, so that the group covers the tile.
  void for_positions(const std::function<void(Value position, Value exists)>& body);

 private:
  Value counter_of(Value digit);
  Value place_by_match(Value digit);
  Value place_by_atomics(Value digit);
  Value count_bits(Value mask);

  SortBuilder& k_;
  TileShape shape_;
  Value valid_;
  Value lane_bit_;
  std::uint32_t counters_;   ///< by warp and digit
  std::uint32_t peers_ = 0;  ///< likewise, the lanes that have the digit, if there are no warps
  Records sorted_;

  struct Item {
    Record record;
    Value exists, digit;
  };
  std::vector<Item> items_;
  std::vector<Value> counts_before_;  ///< of this thread's digit, by warp, and then in all
};

}  // namespace kiln::detail::passes::sort
