#pragma once

#include "passes/lower/bundle.hpp"
#include "passes/lower/tile_status.hpp"

namespace kiln::detail::passes {

/// Publishes a tile's `total`, and gives each of its threads the merged totals of the tiles before
/// it in its row, waiting for those that are still running. Each member of the bundle has a status.
Values look_back(Emitter& emitter, std::span<const TileStatus> statuses, const Window& window,
                 Peers peers, const Bundle& bundle, const Values& total);

}  // namespace kiln::detail::passes
