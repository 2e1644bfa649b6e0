#pragma once

#include <vector>

#include "passes/schedule/search.hpp"
#include "passes/stages/pipeline.hpp"

namespace kiln::detail::passes {

/// The schedules that make a pipeline one kernel, best first. There may be none. Tensors that its
/// stages write in memory may be moved on chip.
std::vector<Candidate> rank_tilings(const Pipeline& pipeline, const ir::Target& target);

/// The turns that a launch of such a schedule makes.
std::int64_t turns_of(const Candidate& tiled);

/// What each of them costs.
double nanoseconds_for_a_turn(const Candidate& tiled, const ir::Target& target);

}  // namespace kiln::detail::passes
