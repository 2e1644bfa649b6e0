#pragma once

#include "passes/lower/site.hpp"

namespace kiln::detail::passes {

/// Gives each point its value of each scan, and moves the scans' carries past the tile.
void write_prefix(Emitter& emitter, const Prefix& scans, const Site& site);

}  // namespace kiln::detail::passes
