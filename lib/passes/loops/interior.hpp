#pragma once

#include <map>
#include <vector>

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The tiles of an element-wise kernel that meet no edge of a padding, a piece or an update.
struct Interior {
  /// The value that each test of a position has there. Empty if the kernel is not worth dividing.
  std::map<TermId, bool> tests;
  /// By term, whether only the other tiles compute it.
  std::vector<bool> at_edges;
  double edge_share = 0;  ///< of the tiles

  /// The share of the tiles that compute a term.
  [[nodiscard]] double share_of(TermId id) const {
    return !tests.empty() && at_edges[id] ? edge_share : 1;
  }
};

Interior find_interior(const Nest& nest, const Block& kernel, const ir::Target& target);

}  // namespace kiln::detail::passes
