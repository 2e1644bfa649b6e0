#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/evaluate/timeline.hpp"

// The turns of a plain C++ loop reach the pending graph one after another. Where they have windows
// they are rolled into one `For`, so that the compiler sees a single turn, and one plan runs them.

namespace kiln::detail::runtime {

/// Lists of values that are to be evaluated one after another.
using Batches = std::vector<std::vector<Handle>>;

struct RollOptions {
  /// The graph is known to come from a long loop, so even a few turns are worth rolling.
  bool in_long_loop = false;
  /// The last loop may go on. Its last turns are left, so that what ends it can be rolled too.
  bool leaves_tail = false;
};

struct Rolled {
  /// For each loop, what it needs and then its results. Nothing else must hold these values.
  Batches work;
  /// If the graph ends in a loop that can be rolled, for how many serial numbers it should grow.
  std::uint64_t delay = 0;
  /// Values from outside the graph read its turns. They may be the loop's other variables.
  bool has_siblings = false;
};

/// Replaces turns of the pending graph with loops, whose results keep the nodes of the last states.
/// Clears the snapshot if it does.
Rolled roll_loops(Snapshot& snapshot, Timeline& timeline, DeviceState& device, RollOptions options);

/// A line for each loop in the snapshot, which says whether it would be rolled and if not why.
std::vector<std::string> explain_loops(const Snapshot& snapshot, DeviceState& device);

}  // namespace kiln::detail::runtime
