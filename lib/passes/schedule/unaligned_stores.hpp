#pragma once

#include "passes/schedule/tiler.hpp"

// A CPU streams only aligned vectors, and most rows do not start on one. Element-wise work on long
// rows can move its tiles to where they are aligned. Other work can go through a write buffer.

namespace kiln::detail::passes::cpu {

/// Whether the nest streams one result that is contiguous along the minor axis, and its tiles may
/// start anywhere along that.
bool may_align_stores(const Tiler& tiler, const SchedulingContext& at);

/// Whether rows of the result are so long that it pays to peel their ends, which are not aligned.
bool has_long_unaligned_rows(const Tiler& tiler, const SchedulingContext& at);

/// Finishes a schedule, with a write buffer for each streamed result that needs and can have one.
Schedule with_write_buffers(const Tiler& tiler, const ir::Target& target);

}  // namespace kiln::detail::passes::cpu
