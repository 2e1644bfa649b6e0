#include "passes/products/neighbourhood.hpp"

#include <set>

#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

/// Element-wise operations on either side. More would not change which way is faster.
constexpr std::size_t most_maps = 24;

bool maps_reals(const ir::Node& node) {
  return node.is<ir::op::Map>() && !is_complex(node.type.dtype);
}

}  // namespace

std::vector<std::optional<NodeId>> sole_readers(const ir::Graph& graph) {
  std::vector<std::optional<NodeId>> readers(graph.size());
  std::vector<bool> is_read(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) {
      readers[operand] = is_read[operand] ? std::nullopt : std::optional(id);
      is_read[operand] = true;
    }
  }
  for (const NodeId output : graph.outputs) readers[output].reset();
  return readers;
}

std::vector<NodeId> epilogue_of(const ir::Graph& graph,
                                const std::vector<std::optional<NodeId>>& readers, NodeId first) {
  std::vector chain{first};
  while (const std::optional<NodeId> next = readers[chain.back()]) {
    const auto* reduce = graph[*next].as<ir::op::Reduce>();
    if (reduce != nullptr && reduce->combiner != ir::Combiner::custom) chain.push_back(*next);
    if (!maps_reals(graph[*next]) || chain.size() == most_maps) break;
    chain.push_back(*next);
  }
  return chain;
}

Neighbourhood::Neighbourhood(const ir::Graph& whole,
                             const std::vector<std::optional<NodeId>>& readers, NodeId centre) {
  const auto is_real_map = [&](NodeId id) { return maps_reals(whole[id]); };
  const std::vector<NodeId> chain = epilogue_of(whole, readers, centre);
  std::set<NodeId> computed(chain.begin(), chain.end());

  std::set<NodeId> members;
  std::size_t producers = 0;
  for (std::vector<NodeId> open(computed.begin(), computed.end()); !open.empty();) {
    const NodeId id = open.back();
    open.pop_back();
    if (!members.insert(id).second) continue;
    if (is_free(whole[id]) ||
        (readers[id] && is_real_map(id) && !computed.contains(id) && producers++ < most_maps))
      computed.insert(id);
    if (computed.contains(id))
      open.insert(open.end(), whole[id].operands.begin(), whole[id].operands.end());
  }

  std::uint32_t inputs = 0;
  for (const NodeId id : members) {
    const ir::Node& node = whole[id];
    if (!computed.contains(id)) {
      const auto* input = node.as<ir::op::Input>();
      local[id] = graph.add(ir::op::Input{inputs++, input == nullptr || input->aligned}, node.type);
      continue;
    }
    std::vector<NodeId> operands = node.operands;
    for (NodeId& operand : operands) operand = local.at(operand);
    local[id] = graph.add(node.operation, node.type, std::move(operands));
  }
  graph.outputs = {local.at(chain.back())};
}

}  // namespace kiln::detail::passes
