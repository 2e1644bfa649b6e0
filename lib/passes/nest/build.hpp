#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "passes/nest/nest.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/nest/reason.hpp"

namespace kiln::detail::passes {

/// The nodes that one kernel computes. Free nodes are computed wherever they are read, and are
/// members only where they are stored.
struct Group {
  std::vector<ir::NodeId> members;  ///< ascending
  std::vector<ir::NodeId> outputs;  ///< the members that it stores, ascending
  /// Free nodes that another kernel stores and this one must load. Shared by all groups.
  const std::vector<bool>* stored = nullptr;
  std::size_t max_terms = SIZE_MAX;
  /// Whether a window's update is computed like an element-wise operation, which writes every
  /// element.
  bool whole_updates = false;
  bool notes_positions = false;  ///< fills in `Nest::positions`, which stages need

  /// Whether storing the node leaves the rest of its target as it is.
  [[nodiscard]] bool writes_part_of(const ir::Node& node) const {
    return is_update(node) && !(whole_updates && assigns_window(node));
  }
};

struct Built {
  std::optional<Nest> nest;
  Reason refusal = Reason::none;  ///< why there is no nest
  /// For `Reason::complex_index`, a free node that should be stored, if the group has one.
  std::optional<ir::NodeId> cut;
  /// If `nest` has a short axis written out within its rows, the same work with a loop for it.
  std::optional<Nest> alternative;
};

/// The group as one loop nest. This alone decides whether a fusion is legal: it tries.
Built build_nest(const ir::Graph& graph, const Group& group);

}  // namespace kiln::detail::passes
