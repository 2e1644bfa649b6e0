#include "passes/fuse/signature.hpp"

#include <algorithm>

#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

/// Where the number is in the list, to which it is added if need be.
std::size_t position_in(std::vector<std::uint32_t>& list, std::uint32_t number) {
  const auto position = std::ranges::find(list, number) - list.begin();
  if (position == std::ssize(list)) list.push_back(number);
  return position;
}

}  // namespace

Signature::Signature(const ir::Graph& graph, const Group& group)
    : words{group.members.size(), group.max_terms}, nodes(group.members) {
  words.reserve(32 * nodes.size());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const ir::NodeId id = nodes[i];
    const ir::Node& node = graph[id];
    const auto* input = node.as<ir::op::Input>();
    const bool is_stored = (*group.stored)[id];
    // A reshape that is loaded still has the buffer of its operand.
    const bool is_read_through =
        i < group.members.size() || node.is<ir::op::Reshape>() || (is_free(node) && !is_stored);
    std::uint64_t flags = 0;
    for (const bool flag : {std::ranges::binary_search(group.outputs, id), is_stored,
                            is_read_through, input == nullptr || input->aligned}) {
      flags = (2 * flags) + (flag ? 1 : 0);
    }
    words.push_back(flags);
    ir::encode(node.type, words);
    if (!is_read_through) continue;
    if (const auto* scalar = node.as<ir::op::Scalar>()) {
      ir::encode(ir::op::Scalar{}, words);
      words.push_back(position_in(scalars, scalar->index));
    } else {
      ir::encode(node.operation, words);
    }
    if (const auto* series = node.as<ir::op::Series>())
      words.push_back(position_in(scalars, series->index));
    words.push_back(node.operands.size());
    for (const ir::NodeId operand : node.operands) words.push_back(position_in(nodes, operand));
  }
  for (const ir::DynamicExtent& extent : graph.extents) {
    const auto has_it = [&](ir::NodeId id) { return graph[id].type.count() % extent.bound == 0; };
    if (std::ranges::none_of(nodes, has_it)) continue;
    words.push_back(extent.bound);
    words.push_back(position_in(scalars, extent.index));
  }
}

ir::NodeId Signature::node_for(const Signature& other, ir::NodeId node) const {
  return nodes.at(std::ranges::find(other.nodes, node) - other.nodes.begin());
}

std::uint32_t Signature::scalar_for(const Signature& other, std::uint32_t scalar) const {
  return scalars.at(std::ranges::find(other.scalars, scalar) - other.scalars.begin());
}

}  // namespace kiln::detail::passes
