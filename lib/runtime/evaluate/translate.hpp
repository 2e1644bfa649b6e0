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

/// Does that too, and writes all that `translate` depends on but for the edges and the values of
/// scalars. `context` is the first word.
void describe(Snapshot& snapshot, const DeviceState& device, std::uint64_t context,
              passes::Description& description);
/// Whether `describe` would write these, which takes half as long to find out. It may say no for a
/// snapshot that has anything but maps and scalars on its inputs.
bool is_described_by(const Snapshot& snapshot, const DeviceState& device, std::uint64_t context,
                     std::span<const std::uint64_t> structure,
                     std::span<const std::int64_t> numbers);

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
