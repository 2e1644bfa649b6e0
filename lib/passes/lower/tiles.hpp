#pragma once

#include <functional>
#include <vector>

#include "passes/lower/indexing.hpp"

namespace kiln::detail::passes {

/// The part of a loop variable's range that one group covers.
struct Span {
  ir::Var var = no_var;
  Tiling tiling;
  Value thread = no_value;  ///< this thread's number among `tiling.threads`
  Value first = no_value;   ///< a multiple of the tile
  Value limit = no_value;   ///< another, or the extent
  bool loops = true;        ///< otherwise it is at most one tile
  bool in_vectors = false;  ///< runs are meant to be single accesses
  bool one_loop = false;    ///< each tile waits for its team, so the edge is masked, not stepped
  bool exact = false;       ///< it is whole tiles, whatever may be known of the extent
  bool overlaps = false;    ///< a tile past the edge is moved back over the one before it
};

/// Takes the coordinates of the unrolled copies in ascending order, and the tiling that made them.
using TileBody = std::function<void(const std::vector<Coordinate>&, const Tiling&)>;

/// Writes the loop over a span. The body may be written twice: for whole tiles, and for the edge.
/// All threads of the group take the same path, so it may hold barriers.
void for_each_tile(Context& context, Indexing& indexing, const Span& span, const TileBody& body);

}  // namespace kiln::detail::passes
