#pragma once

#include <optional>
#include <vector>

#include "passes/loops/loops.hpp"

// Which addresses each of the loops around a store fills, and in what order.

namespace kiln::detail::passes::transform {

/// The addresses that one run of a block stores to, where they have no gaps.
struct Segment {
  ir::Var axis = no_var;  ///< the outermost that they vary with
  std::int64_t span = 1;  ///< along that
  std::int64_t length = 1;
};

/// A block on the way from a group's body to a store.
struct PathLevel {
  Block* block = nullptr;
  std::optional<Segment> segment;
  /// The loop in the block that holds the store. Null if a reduction or the block itself does.
  const For* loop = nullptr;
  /// Whether the next level runs just once for this one. A peeled loop's rest may run it again.
  bool is_one_trip = false;
};

/// From the outside in. It is empty unless the store is linear, and made once for each address.
std::vector<PathLevel> path_to_store(LoopNest& loops, std::size_t store);

/// Whether the way from a level that has a segment to the next keeps to the order of the addresses.
bool is_in_order(const PathLevel& outer, const PathLevel& inner);

}  // namespace kiln::detail::passes::transform
