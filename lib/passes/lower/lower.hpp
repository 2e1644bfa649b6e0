#pragma once

#include <vector>

#include "ir/program.hpp"
#include "ir/target.hpp"
#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// The kernels of one nest: several if its sweep is split. Their `slots` are positions in
/// `buffers`.
struct LoweredNest {
  std::vector<Buffer> buffers;
  std::vector<ir::Launch> launches;
};

/// Schedules a nest and writes it as kernel IR.
LoweredNest lower_nest(Nest nest, const ir::Target& target);

}  // namespace kiln::detail::passes
