#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.hpp"
#include "passes/compile.hpp"
#include "passes/generalize/description.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/plan/plan.hpp"

// From a snapshot to what the compiler sees of it. Inputs, scalars, definitions and outputs are
// numbered in the order of the entries.

namespace kiln::detail::runtime {

/// Fills in each entry's `usage`, for an evaluation on the device.
void find_usage(Snapshot& snapshot, const DeviceState& device);

/// Appends what `translate` depends on, but for the values of scalars.
void describe(Snapshot& snapshot, const DeviceState& device, passes::Description& description);

/// The graph, still without outputs. Node numbers are entry numbers.
ir::Graph to_graph(const Snapshot& snapshot);

struct Translation {
  ir::Graph graph;
  passes::CompileOptions options;
  std::vector<passes::Fate> fates;  ///< by entry
};

/// The graph with the outputs that the compiler chooses for it. It comes after `find_usage`.
Translation translate(const Snapshot& snapshot, bool fuse);

Definitions definitions_of(const Snapshot& snapshot);

/// The types of a tuple's results.
std::vector<ir::Type> result_types(const PendingNode& tuple);

}  // namespace kiln::detail::runtime
