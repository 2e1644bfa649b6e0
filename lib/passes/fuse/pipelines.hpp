#pragma once

#include <functional>

#include "passes/fuse/clusters.hpp"

namespace kiln::detail::passes {

/// Replaces clusters with pipelines where those take less time than `time_of` the clusters.
void merge_into_pipelines(const ir::Graph& graph, const ir::Target& target,
                          const std::vector<bool>& stored, Clusters& clusters,
                          const std::function<double(ClusterId)>& time_of);

}  // namespace kiln::detail::passes
