#pragma once

#include <vector>

#include "ir/operation.hpp"

namespace kiln::detail::ir {

/// How deep regions may nest. The limit is what lets passes recurse into them.
inline constexpr int max_region_depth = 64;

/// The regions of an operation, in the order in which they are written.
std::vector<Region*> regions_of(Operation& operation);
std::vector<const Region*> regions_of(const Operation& operation);

/// Likewise its subgraphs.
std::vector<const Graph*> subgraphs_of(const Operation& operation);

}  // namespace kiln::detail::ir
