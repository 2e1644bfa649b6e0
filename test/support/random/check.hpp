#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/random/data.hpp"

namespace kiln::test {

using Tensors = std::vector<ir::HostTensor>;

/// One way to compute a graph's outputs from its inputs.
using Engine = std::function<Tensors(const ir::Graph&, const Tensors& inputs)>;

/// How the engine's outputs on `input_data` differ from the expected ones, or what it threw; empty
/// if it is right. A graph with no defined result on that data is a fault too.
std::string fault_of(const ir::Graph& graph, const Engine& engine);

/// The seeds from `first` up to `end`.
struct Seeds {
  std::uint64_t first, end;
};

/// Seeds 1 to `count`, unless `KILN_RANDOM_SEED` or `KILN_RANDOM_COUNT` say otherwise.
Seeds chosen_seeds(int count);

/// Runs `count` random graphs on the engine, and reports each failure with its seed and a shrunk
/// `.kir` text; empty if there is none. The environment may change what is run:
///
///     KILN_RANDOM_SEED      the first seed; by default 1
///     KILN_RANDOM_COUNT     how many seeds
///     KILN_RANDOM_FEATURES  as for `parse_features`, in place of `features`
///     KILN_RANDOM_FILE      a `.kir` file to run in their place
///     KILN_RANDOM_VERBOSE   prints each graph before it is run, to find one that crashes
std::string check_random_graphs(int count, const Engine& engine, std::string_view features = "");

}  // namespace kiln::test
