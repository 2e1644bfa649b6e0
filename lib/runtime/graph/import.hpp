#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ir/graph.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln::detail::runtime {

/// Records the nodes of a graph on the pending graph, one at a time. It lets go of each value at
/// its last use, so that what is evaluated on the way stores and keeps no more than it must.
class Importer {
 public:
  /// `uses` says, by node, how often its value will be taken.
  explicit Importer(std::vector<std::uint32_t> uses)
      : uses_(std::move(uses)), values_(uses_.size()) {}

  /// A node's value: null before it is recorded or bound, and after its last use.
  [[nodiscard]] Handle& operator[](ir::NodeId id) { return values_[id]; }
  [[nodiscard]] const Handle& operator[](ir::NodeId id) const { return values_[id]; }
  /// The values of some nodes, each of which this uses once. They last until the next call.
  std::vector<Handle>& take(const std::vector<ir::NodeId>& ids);
  /// Records the node's operation on the values of its operands.
  void record(ir::NodeId id, const ir::Node& node);

 private:
  std::vector<std::uint32_t> uses_;
  std::vector<Handle> values_, taken_;
};

/// Records a valid graph's operations on the given inputs, by number, and gives its outputs, which
/// are still to be computed. Throws `ValueError` if an input is missing or has another type, or if
/// there is an `External`, whose definition a graph does not hold.
std::vector<Handle> import_graph(const ir::Graph& graph, std::span<const Handle> inputs);

}  // namespace kiln::detail::runtime
