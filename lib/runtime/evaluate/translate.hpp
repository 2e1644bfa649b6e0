#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.hpp"
#include "passes/compile.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/plan/plan.hpp"

// From a snapshot whose outputs have been chosen to what the compiler sees of it. Inputs, scalars,
// definitions and outputs are numbered in the order of the entries.

namespace kiln::detail::runtime {

/// Appends words that are equal exactly when `to_graph` and `compile_options` give the same, but
/// for the values of scalars and the starts of moving slices.
void encode(const Snapshot& snapshot, std::vector<std::uint64_t>& words);

/// Node numbers are entry numbers. A tuple that is an output gives all its results.
ir::Graph to_graph(const Snapshot& snapshot);

Definitions definitions_of(const Snapshot& snapshot);

passes::CompileOptions compile_options(const Snapshot& snapshot, bool fuse);

/// The types of a tuple's results.
std::vector<ir::Type> result_types(const PendingNode& tuple);

/// Sets `in_order` on a reduction or a scan.
void keep_order(ir::Operation& operation);

}  // namespace kiln::detail::runtime
