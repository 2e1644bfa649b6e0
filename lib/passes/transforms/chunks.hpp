#pragma once

#include "passes/transforms/transforms.hpp"

// What the transforms that share a reduction axis between groups have in common.

namespace kiln::detail::passes::transform {

/// A grid loop over the chunks of a reduction axis, and the scratch through which they meet.
class Chunks {
 public:
  /// Puts `loop` around the kernel, and tells the row's reductions where their states go. The
  /// chunks of one row follow each other in the grid if `adjacent`, and are farthest apart if not.
  Chunks(LoopNest& loops, For loop, bool adjacent);

  [[nodiscard]] std::int64_t count() const { return count_; }

  /// A buffer for each part of a term's state, with an element for each chunk of each row.
  std::vector<BufferId> state_buffers(TermId term);

  /// A tile status with `entries` for each chunk of each row. Groups will take tickets.
  BufferId status_buffer(TermId term, int entries);

  /// Has the row's one reduction store partial results, and drops all that waited for the results.
  void leave_results_to_finishing_nest();

 private:
  LoopNest& loops_;
  Nest& nest_;
  std::int64_t count_;
};

/// Takes a reduction's serial loop away from around its tile, and gives it as a grid loop.
For take_outer_loop(Reduction& reduction);

/// A scratch buffer of each type.
std::vector<BufferId> add_buffers(Nest& nest, const std::vector<DType>& types, std::int64_t count);

}  // namespace kiln::detail::passes::transform
