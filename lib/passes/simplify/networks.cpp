// A sort with kernels of its own stores its operand and its results, which is nearly all the time
// of a median of nine. Where there are many short rows, each is sorted in registers instead, by the
// thread or lane that has it (lower/sorting_network.cpp). That fuses on both sides.

#include "passes/simplify/networks.hpp"
#include <algorithm>

namespace kiln::detail::passes {
namespace {

constexpr std::int64_t longest_network = 32;
/// Few rows are sorted in less time than a long network takes to compile.
constexpr std::int64_t least_rows_per_element = 16;
/// Lanes that each write a longer row of positions scatter them, which costs more than they save.
constexpr std::int64_t longest_row_of_positions = 8;

/// By node, whether it is a sort whose positions are all read.
std::vector<bool> find_whole_positions(const ir::Graph& graph) {
  std::vector<bool> found(graph.size());
  const auto note = [&](ir::NodeId id) {
    const auto* result = graph[id].as<ir::op::Result>();
    if (result != nullptr && result->index == 1) found[graph[id].operands[0]] = true;
  };
  for (const ir::Node& node : graph.nodes) {
    if (!node.is<ir::op::Slice>()) std::ranges::for_each(node.operands, note);
  }
  std::ranges::for_each(graph.outputs, note);
  return found;
}

}  // namespace

ir::Graph choose_sorting_networks(const ir::Graph& graph) {
  ir::Graph result = graph;
  const std::vector<bool> gives_positions = find_whole_positions(graph);
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    ir::Node& node = result.nodes[id];
    auto* sort = std::get_if<ir::op::Sort>(&node.operation);
    if (sort == nullptr) continue;
    const std::int64_t length = node.type.shape[sort->axis];
    const bool scatters = gives_positions[id] && sort->axis + 1 == std::ssize(node.type.shape);
    const std::int64_t longest = scatters ? longest_row_of_positions : longest_network;
    sort->as_network = length > 1 && length <= longest && !is_complex(node.type.dtype) &&
                       node.type.count() >= length * length * least_rows_per_element &&
                       !graph.has_dynamic_axis(node.type.shape);
  }
  return result;
}

}  // namespace kiln::detail::passes
