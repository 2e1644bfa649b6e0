#include "api/trace.hpp"

#include <unordered_map>

#include "ir/liveness.hpp"

namespace kiln::detail::ops {

Trace::Trace(std::string_view name, const std::vector<DType>& types) : name_(name) {
  for (const DType type : types) parameters_.push_back(tape_->parameter({type, {}}));
}

std::vector<ir::Region> Trace::close(const std::vector<std::vector<Handle>>& functions) {
  std::vector<ir::NodeId> all;
  for (const std::vector<Handle>& results : functions) {
    for (const Handle& result : results) all.push_back(tape_->position_of(result));
  }
  tape_->stop();
  ir::Graph history = tape_->to_graph();
  history.outputs = all;
  number_inputs(history);

  std::vector<ir::Region> regions;
  auto first = all.begin();
  for (const std::vector<Handle>& results : functions) {
    history.outputs.assign(first, first + std::ssize(results));
    first += std::ssize(results);
    regions.push_back(region_of(history));
  }
  return regions;
}

/// Gives each parameter, and each capture that a result needs, its number among the inputs of a
/// region. A value of an enclosing lambda, as in a loop within a loop, is captured like any other.
void Trace::number_inputs(ir::Graph& history) {
  const std::vector<bool> live = ir::live_nodes(history);
  std::unordered_map<const PendingNode*, std::uint32_t> numbers;
  for (ir::NodeId id = 0; id < history.size(); ++id) {
    ir::Node& node = history.nodes[id];
    const Handle& value = tape_->items()[id].value;
    const bool is_parameter = id < parameters_.size();
    if (is_parameter || (live[id] && node.is<op::Input>())) {
      const auto [entry, is_new] = numbers.try_emplace(value.get(), numbers.size());
      if (is_new && !is_parameter) captures_.push_back(value);
      node.operation = op::Input{entry->second};
    } else if (live[id] && !has_trait(node.operation, ir::Trait::in_region)) {
      require_whole(name_, value);
    }
  }
}

/// All the inputs, and then what the outputs need, on single elements.
ir::Region Trace::region_of(const ir::Graph& history) const {
  auto region = std::make_shared<ir::Graph>();
  for (const std::vector<Handle>* inputs : {&parameters_, &captures_}) {
    for (const Handle& input : *inputs) region->add(op::Input{region->size()}, {dtype(input), {}});
  }
  const std::vector<bool> live = ir::live_nodes(history);
  std::vector<ir::NodeId> moved(history.size());
  const auto in_region = [&](std::vector<ir::NodeId> ids) {
    for (ir::NodeId& id : ids) id = moved[id];
    return ids;
  };
  for (ir::NodeId id = 0; id < history.size(); ++id) {
    if (!live[id]) continue;
    const ir::Node& node = history[id];
    const auto* input = node.as<op::Input>();
    moved[id] = input != nullptr
                    ? input->index
                    : region->add(node.operation, {node.type.dtype, {}}, in_region(node.operands));
  }
  region->outputs = in_region(history.outputs);
  return region;
}

}  // namespace kiln::detail::ops
