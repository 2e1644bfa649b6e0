#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "ir/graph.hpp"

namespace kiln::test {

/// What a random graph may hold: kinds of step such as `gather`, and `half`, `complex`, `empty` and
/// `large`.
using Features = std::set<std::string, std::less<>>;

/// The features of a list such as `map,reduce`, or all but those of `-sort,-large`; all if it is
/// empty. Throws `ValueError`, with the known names, for any other.
Features parse_features(std::string_view list);

/// Limits on a random graph. Most graphs are well below the usual ones.
struct Size {
  std::int64_t elements = 140000;  ///< roughly, in a tensor
  std::int64_t steps = 14;         ///< each of which adds a few operations
  /// If set, it has so many steps whatever its size, and each of them reaches an output.
  std::int64_t least_steps = 0;
  /// The percentage of graphs that have nearly `elements`, and long chains of views.
  int view_chains = 0;
};

/// A valid graph whose result on `input_data` is defined, and mostly known to `Expectations`.
detail::ir::Graph random_graph(std::uint64_t seed, const Features& features, Size size = {});

}  // namespace kiln::test
