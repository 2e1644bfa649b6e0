#pragma once

#include <span>

#include "passes/lower/site.hpp"

// Writes the exchange of totals between the running groups of a launch. loops/tile_status.hpp has
// the format.

namespace kiln::detail::passes {

/// Where the tiles of one row publish their totals of one reduction or scan.
struct TileStatus {
  BufferId buffer;
  TermId term;
  Value row;
  Value exists;  ///< whether the row does; none if it always does
};

/// One state in a tile status. It is touched only where `wanted` holds.
struct StatusEntry {
  const TileStatus* status;
  Value number;
  Value wanted;
};

void publish(Context& context, const StatusEntry& entry, const Values& state);

/// The states, once all have been published. With `by_warps`, a warp's threads leave together.
std::vector<Values> wait_for(Context& context, std::span<const StatusEntry> entries, bool by_warps);

/// The totals of all the tiles of a row, merged in the same order by each of their groups.
Values all_reduce(Emitter& emitter, const TileStatus& status, const Window& window, Peers peers,
                  const Monoid& monoid, const Values& total);

}  // namespace kiln::detail::passes
