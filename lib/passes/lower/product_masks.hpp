#pragma once

#include <utility>

#include "passes/lower/product.hpp"

namespace kiln::detail::passes {

/// The steps of the summed axis from the first block that a table's masks let anything through, to
/// the end of the last.
std::pair<Value, Value> unmasked_range(const ProductSite& site);

/// The conditions under a table that depend only on positions.
struct IndexConditions {
  std::vector<TermId> terms;
  Value all_hold = no_value;  ///< throughout the block that starts at the given step
};
IndexConditions index_conditions(const ProductSite& site, Value first);

}  // namespace kiln::detail::passes
