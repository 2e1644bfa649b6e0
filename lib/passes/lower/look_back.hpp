#pragma once

#include "passes/lower/split.hpp"
#include "passes/lower/team.hpp"

namespace kiln::detail::passes {

/// Where one member of a bundle publishes its totals.
struct Ledger {
  TermId scan;
  Value row;
  Value exists;  ///< whether the row does; none if it always does
};

/// Publishes a chunk's `total`, and gives every thread that shares it the merged totals of the
/// chunks before it in its row, waiting for those that are still running.
///
/// The totals form a fixed tree, and the last chunk under a node publishes it. So the order of
/// merging never depends on timing, and no chunk waits for more than one hop a level.
Values look_back(Context& context, Team& team, const Split& split, const Bundle& bundle,
                 const std::vector<Ledger>& ledgers, Value chunk, const Values& total);

}  // namespace kiln::detail::passes
