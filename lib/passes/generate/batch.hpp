#pragma once

#include <span>
#include <vector>

#include "ir/kernel/program.hpp"
#include "ir/target.hpp"
#include "passes/generate/generate.hpp"

namespace kiln::detail::passes {

/// One set of arguments for a batch's kernel.
struct Instance {
  std::int64_t size = 0;
  std::vector<ir::LogicalBufferId> buffers;  ///< for each buffer of its nest
  std::vector<std::uint32_t> scalars;        ///< as `scalars_of` gives them
};

/// As few launches as the target allows, for instances that all have the structure of `nest`.
std::vector<ir::Launch> generate_batch(Nest nest, std::span<const Instance> instances,
                                       const ir::Target& target, bool prints_loops);

}  // namespace kiln::detail::passes
