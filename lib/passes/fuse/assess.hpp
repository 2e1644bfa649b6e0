#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/cost/estimate.hpp"
#include "passes/fuse/fuse.hpp"

namespace kiln::detail::passes {

/// What a kernel may do beyond the usual.
enum class Leeway : std::uint8_t { none, no_limits };

/// What a cluster would cost as one kernel, or why it cannot be one.
struct Assessment {
  std::optional<Estimate> cost;
  Reason refusal = Reason::none;
};

/// Builds the cluster's nest, and costs its best schedule. `stored` is `Group::stored`.
Assessment assess(const ir::Graph& graph, const Cluster& cluster, const std::vector<bool>& stored,
                  const ir::Target& target, Leeway leeway);

}  // namespace kiln::detail::passes
