#pragma once

#include <cstdint>
#include <vector>

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// All that a group's nest follows from, without the numbers of its nodes and scalars. Groups with
/// the same `words`, as in the layers of a network, have the same nest on other arguments.
struct Signature {
  Signature(const ir::Graph& graph, const Group& group);

  /// What stands here for a node or a scalar of another group with the same words.
  [[nodiscard]] ir::NodeId node_for(const Signature& other, ir::NodeId node) const;
  [[nodiscard]] std::uint32_t scalar_for(const Signature& other, std::uint32_t scalar) const;

  std::vector<std::uint64_t> words;
  std::vector<ir::NodeId> nodes;       ///< that it computes and loads
  std::vector<std::uint32_t> scalars;  ///< the numbers of those that it takes
};

}  // namespace kiln::detail::passes
