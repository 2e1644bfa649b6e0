#pragma once

#include <map>
#include <optional>

#include "passes/lower/tile.hpp"

namespace kiln::detail::passes {

class Accumulators;

/// What the enclosing loops have settled about one axis, for all the unrolled copies alike.
struct Window {
  /// The part of the axis that the next loop covers. Unless it `starts_anywhere`, `first` is a
  /// multiple of the tile, and so is `limit` if it is not the extent.
  Value first = no_value, limit = no_value;
  ir::Var counter = no_var;  ///< of a grid loop over the axis
  Value chunk = no_value;    ///< its value
  std::int64_t chunks = 1;   ///< and its extent
  Value resumed = no_value;  ///< whether the innermost serial loop is past its first trip

  // Once only the tile is left, it starts at `first`.
  bool masked = true;          ///< it may overhang
  Value run_start = no_value;  ///< if it is in a run that meets no wrap or edge of a view
  bool rolled = false;         ///< it is the rest of a peeled loop
  Value unshifted = no_value;  ///< where it would start, had it not been moved back
  bool starts_anywhere = false;
};

/// A place in the tree, as lowering sees it.
struct Site {
  /// The unrolled copies of the statements here. Those of the innermost axis are neighbours.
  std::vector<Point>* points = nullptr;
  std::map<ir::Var, Window> windows;   ///< of the axes whose tiles have not been entered yet
  const Tile* tile = nullptr;          ///< the innermost that has
  unsigned bound_dimensions = 0;       ///< of the thread group, as bits
  std::vector<ir::Var> parallel_axes;  ///< of the loops around it that are not serial
  Accumulators* accumulators = nullptr;
  std::optional<bool> is_interior;   ///< if the loop around it has settled that for all its tiles
  std::optional<ir::Index> aligned;  ///< an address that the loop around it keeps on whole vectors

  /// Threads along a dimension that no loop binds here all hold the same values, and only the
  /// first may store them. None if there is no such dimension.
  [[nodiscard]] Value is_first_thread(Emitter& emitter) const {
    kernel::Builder& b = emitter.context.b;
    Value first = no_value;
    for (int dimension = 0; dimension < emitter.group.dimensions(); ++dimension) {
      if ((bound_dimensions >> dimension & 1U) != 0) continue;
      const Value rank = emitter.group.rank(emitter.group.along(dimension));
      first = b.both(first, b.equal(rank, b.like(rank, 0)));
    }
    return first;
  }
};

}  // namespace kiln::detail::passes
