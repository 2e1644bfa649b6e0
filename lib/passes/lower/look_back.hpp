#pragma once

#include "passes/lower/split.hpp"
#include "passes/lower/team.hpp"

namespace kiln::detail::passes {

/// Publishes a chunk's `total`, and gives every thread of its group the merged totals of the chunks
/// before it in its row, waiting for those that are still running.
///
/// The totals form a fixed tree of 32 to a node, and the last chunk under a node publishes it. So
/// the order of merging never depends on timing, and no chunk waits for more than one hop a level.
Values look_back(Context& context, Team& team, const Combination& combination, const Split& split,
                 TermId scan, Value row, Value chunk, const Values& total);

}  // namespace kiln::detail::passes
