#pragma once

#include "passes/sort/tile.hpp"

// Radix rounds over rows of several tiles. A tile must learn how many records with each digit the
// tiles before it have, and how many with a lower digit the whole row has.

namespace kiln::detail::passes::sort {

/// One kernel counts the rows' digits for all rounds. A round is then one kernel, in which a tile
/// looks back at the counts that earlier ones have published (Adinets and Merrill's Onesweep).
void radix_sort_onesweep(Plan& plan, const TileShape& shape);

/// For targets where groups cannot wait: a round counts in each tile, sums the counts, and moves.
void radix_sort_in_phases(Plan& plan, const TileShape& shape);

}  // namespace kiln::detail::passes::sort
