#pragma once

#include <map>
#include <vector>

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// The tiles of an element-wise loop body that meet no edge of a padding, a piece or an update.
struct Interior {
  /// That a position is in a range, or else that it is not.
  struct Condition {
    ir::Sum position;
    ir::Range range;
    bool is_within = true;
  };

  std::vector<Condition> conditions;  ///< all hold there
  std::map<TermId, bool> tests;       ///< the value that each test of a position has there
  /// The linear form that each remainder or maximum has there.
  std::map<ir::AtomId, ir::Sum> bends;
  std::vector<bool> at_edges;  ///< by term, whether only the other tiles compute it
  double edge_share = 0;       ///< of the tiles

  /// The share of the tiles that compute a term.
  [[nodiscard]] double share_of(TermId id) const { return at_edges[id] ? edge_share : 1; }
};

/// For each of a kernel's loop bodies that is worth dividing.
std::map<const Block*, Interior> find_interiors(const Nest& nest, const Block& kernel,
                                                const ir::Target& target);

/// The sum with each of these atoms replaced.
ir::Sum straightened(const ir::IndexPool& pool, const ir::Sum& sum,
                     const std::map<ir::AtomId, ir::Sum>& bends);

}  // namespace kiln::detail::passes
