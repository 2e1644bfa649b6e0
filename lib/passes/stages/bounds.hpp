#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/stages/pipeline.hpp"

namespace kiln::detail::passes {

/// An axis that all the stages of a pipeline share, so that it can be cut into tiles. Positions
/// along it are those in the tensors that the stages write.
struct Dimension {
  struct Walk {
    ir::Var var = no_var;    ///< the stage's row variable
    std::int64_t shift = 0;  ///< it stores at the variable plus this
  };
  /// A load from a tensor that the pipeline writes.
  struct Read {
    std::size_t stage = 0;
    TensorId tensor = 0;
    ir::Range offsets;  ///< from the position that the stage stores at
    /// It reads one position, and only for an edge. Gives -1 for the low edge and 1 for the high.
    int edge = 0;
  };

  std::vector<Walk> walks;                       ///< by stage
  std::vector<std::optional<std::size_t>> axes;  ///< by tensor, for those that are written
  std::vector<Read> reads;
  std::int64_t extent = 0;  ///< of the longest result
  bool is_periodic = false;
  /// An edge reads inwards. That needs no halo if its own tile reaches so far: the first must end
  /// no earlier, and the last begin no later, than these.
  std::int64_t first_end = 1, last_origin = INT64_MAX;

  /// Whether no tile needs anything from another.
  [[nodiscard]] bool is_independent() const;
  /// By stage, what it must compute if the results of a tile [a, b) are to be right after so many
  /// turns: [a + low, b + high).
  [[nodiscard]] std::vector<ir::Range> halos(const Pipeline& pipeline, std::int64_t turns) const;
};

/// Outermost first.
std::vector<Dimension> find_dimensions(const Pipeline& pipeline);

/// The position less the variable, if that does not change with any row. With a period, a position
/// that wraps is the nearest one that does not.
std::optional<ir::Index> offset_from(const Nest& nest, ir::IndexPool& pool, ir::Index position,
                                     ir::Var var, std::int64_t period);

}  // namespace kiln::detail::passes
