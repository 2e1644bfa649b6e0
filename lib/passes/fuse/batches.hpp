#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/fuse/clusters.hpp"
#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// Stands for an instance's number of elements among the scalars of its nest.
inline constexpr std::uint32_t instance_size = UINT32_MAX;

/// An element-wise cluster as one loop, which ends at `instance_size` or at the latest at `bound`.
std::optional<Nest> instance_nest(const ir::Graph& graph, const Cluster& cluster,
                                  const std::vector<bool>& stored, std::int64_t bound);

/// The graph's scalars that a nest uses, in the order of its terms.
std::vector<std::uint32_t> scalars_of(const Nest& nest);

/// Replaces each large family of clusters that differ only in size and operands with a batch.
void merge_into_batches(const ir::Graph& graph, const std::vector<bool>& stored,
                        Clusters& clusters);

}  // namespace kiln::detail::passes
