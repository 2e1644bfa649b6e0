#pragma once

#include <cstdint>
#include <vector>

#include "passes/stages/bounds.hpp"

namespace kiln::detail::passes {

/// How a pipeline is shared out among groups.
struct Tiling {
  /// A dimension that is cut. Every group has all of the others.
  struct Cut {
    Dimension dimension;
    std::int64_t step = 1;  ///< the results of one tile
    /// Arrays on chip have room for this step, so that one kernel serves all up to it.
    std::int64_t most_step = 1;
  };
  /// Some of a stage's row variables that are to be one loop, outermost first. Only the first may
  /// be cut. The loop is then rounded up to a multiple, so that it needs no masks.
  struct Row {
    std::vector<ir::Var> parts;
    std::int64_t multiple = 1;
  };

  std::vector<Cut> cuts;               ///< outermost first
  std::vector<std::vector<Row>> rows;  ///< by stage
  std::int64_t turns = 1;              ///< the most that one launch makes
  /// If not 0, the stages slide along the first cut together, so many positions at a time.
  std::int64_t band = 0;
  int alignment = 1;         ///< in bytes, of the rows of arrays on chip
  bool has_threads = false;  ///< a group has several, which must wait for each other

  /// The cut along which a stage's variable runs, if there is one.
  [[nodiscard]] const Cut* cut_of(std::size_t stage, ir::Var var) const {
    for (const Cut& cut : cuts) {
      if (cut.dimension.walks[stage].var == var) return &cut;
    }
    return nullptr;
  }
};

}  // namespace kiln::detail::passes
