#pragma once

#include <map>
#include <optional>
#include <vector>

#include "passes/schedule/schedule.hpp"

namespace kiln::detail::passes {

/// How the groups that share a sweep pass their states on. A fold leaves a partial state for each
/// chunk, which a second nest merges. A scan needs the chunks before its own: it looks back at them
/// while they run, or else one more launch first leaves their totals, for each scan in a chain.
struct Split {
  ir::Var var = no_var;  ///< numbers the chunks
  std::int64_t count = 1;
  /// Chunks are `granules` of `granule` elements, and the first `longer` have one more.
  std::int64_t granule = 1, granules = 1, longer = 0;
  ir::Index row{};      ///< its number among all the rows
  ir::Index address{};  ///< of a row's state for a chunk, in each of its buffers
  std::map<TermId, std::vector<BufferId>> states;
  /// Where a scan that takes its chunk in passes is between them.
  std::map<TermId, std::vector<BufferId>> carries;
  std::map<TermId, int> stages;     ///< each term's number of scans below it
  int last_stage = 0;               ///< the launch that stores results
  std::optional<BufferId> tickets;  ///< hands out chunks in order, for look-back
  int fan_in = 0, levels = 0;       ///< of its tree of totals
};

/// In look-back, states travel as 32-bit pieces, each in a word with a flag.
int look_back_words(const Term& scan);

/// Adds the variable and the buffers that the schedule's split needs. Without one, `count` is 1.
Split plan_split(ScheduledNest& scheduled);

/// The nest that merges the partial states and finishes the rows, if anything is left to do.
std::optional<Nest> finishing_nest(const Nest& nest, const Split& split);

}  // namespace kiln::detail::passes
