#pragma once

#include <algorithm>

#include "passes/nest/states.hpp"

// The layout of the tile status, through which the running groups of one launch exchange totals. A
// state travels as 32-bit pieces, each in a 64-bit word beside a flag, so that one relaxed access
// moves both and no fence is needed. The buffer starts as zeros.

namespace kiln::detail::passes {

inline int status_words(const Term& term) {
  int words = 0;
  for (const DType dtype : state_types(term)) words += size_of(dtype) == 8 ? 2 : 1;
  return words;
}

/// For a scan, the totals of a row's tiles form a tree, with an entry for each tile at each level.
struct StatusTree {
  /// The `threads` that share a row read a node's children at once.
  StatusTree(std::int64_t tiles, int threads) : fan_in(std::clamp(threads, 8, 32)) {
    for (std::int64_t reach = 1; reach < tiles; reach *= fan_in) ++levels;
  }

  int fan_in;
  int levels = 0;
};

}  // namespace kiln::detail::passes
