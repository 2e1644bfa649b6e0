#include "passes/buffers/slots.hpp"

#include <ranges>

#include "ir/support.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

std::vector<ir::SlotId> slots_in(const ir::Step& step) {
  return std::visit(Overloaded{
                        [](const ir::Launch& launch) { return launch.slots; },
                        [](const ir::Copy& copy) { return std::vector{copy.from, copy.to}; },
                        [](const ir::Call& call) {
                          std::vector<ir::SlotId> slots = call.operands;
                          slots.insert(slots.end(), call.results.begin(), call.results.end());
                          return slots;
                        },
                    },
                    step.action);
}

}  // namespace

Slots::Slots(const ir::Graph& graph, const Fusion& fusion, const std::vector<bool>& donated)
    : graph_(graph), slots_(graph.size()), uses_(graph.size()) {
  for (const Cluster& cluster : fusion.clusters) {
    for (const ir::NodeId input : cluster.inputs) ++uses_[input];
  }
  for (const ir::NodeId output : graph.outputs) ++uses_[storage_of(graph, output)];
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const auto* input = graph[id].as<ir::op::Input>();
    if (input == nullptr) continue;
    if (input->index >= donated.size() || !donated[input->index] || !input->aligned) ++uses_[id];
  }
}

ir::SlotId Slots::temporary(std::int64_t bytes, bool zeroed) {
  program_.slots.push_back({.bytes = bytes, .zeroed = zeroed});
  return static_cast<ir::SlotId>(program_.slots.size() - 1);
}

ir::SlotId Slots::of(ir::NodeId node) {
  node = storage_of(graph_, node);
  if (const auto known = slots_[node]) return *known;
  const ir::Type& type = graph_[node].type;
  if (type.count() > INT64_MAX / size_of(type.dtype)) {
    fail<OutOfMemory>("a tensor of type {} is too large to store", to_string(type));
  }
  const ir::SlotId slot = temporary(type.bytes());
  if (const auto* input = graph_[node].as<ir::op::Input>())
    program_.slots[slot].input = input->index;
  slots_[node] = slot;
  return slot;
}

ir::SlotId Slots::report(ir::NodeId node, std::int64_t axis) {
  const auto [known, added] = reports_.try_emplace({node, axis}, 0);
  if (added) known->second = temporary(sizeof(std::int64_t), true);
  return known->second;
}

bool Slots::is_spent(ir::NodeId node) const { return uses_[node] == 1; }

void Slots::hand_over(ir::NodeId from, ir::NodeId to) {
  const ir::SlotId slot = of(from);
  program_.slots[slot].overwritten = program_.slots[slot].input.has_value();
  slots_[to] = slot;
  ++uses_[from];  // no other output may take it too
}

void Slots::share(ir::NodeId from, ir::NodeId to) {
  hand_over(from, to);
  ++uses_[to];
}

void Slots::done_with(const Cluster& cluster) {
  for (const ir::NodeId input : cluster.inputs) --uses_[input];
  ++cluster_;
}

void Slots::mark_last_uses() {
  std::vector<bool> needed_later(program_.slots.size());
  for (const ir::SlotId slot : program_.outputs) needed_later[slot] = true;
  for (const ir::IndexCheck& check : program_.checks) needed_later[check.slot] = true;
  for (ir::Step& step : std::views::reverse(program_.steps)) {
    for (const ir::SlotId slot : slots_in(step)) {
      if (!needed_later[slot] && !program_.slots[slot].input) step.last_uses.push_back(slot);
      needed_later[slot] = true;
    }
  }
}

// Which outputs depend on each node, for 64 outputs at a time.
void Slots::trace_checks() {
  for (const auto& [where, slot] : reports_) {
    const ir::Node& node = graph_[where.first];
    const bool gathers = node.is<ir::op::Gather>();
    const ir::Node& index = graph_[node.operands[where.second + (gathers ? 1 : 2)]];
    program_.checks.push_back({slot, gathers ? "gather" : "scatter", where.second,
                               graph_[node.operands[0]].type.shape[where.second],
                               is_unsigned(index.type.dtype)});
  }
  for (std::size_t first = 0; first < graph_.outputs.size() && !reports_.empty(); first += 64) {
    const std::size_t count = std::min<std::size_t>(64, graph_.outputs.size() - first);
    std::vector<std::uint64_t> reaches(graph_.size());
    for (std::size_t i = 0; i < count; ++i)
      reaches[graph_.outputs[first + i]] |= std::uint64_t{1} << i;
    for (ir::NodeId id = graph_.size(); id-- > 0;) {
      for (const ir::NodeId operand : graph_[id].operands) reaches[operand] |= reaches[id];
    }
    auto check = program_.checks.begin();
    for (const auto& [where, slot] : reports_) {
      for (std::size_t i = 0; i < count; ++i) {
        if ((reaches[where.first] >> i & 1U) != 0)
          check->outputs.push_back(static_cast<std::uint32_t>(first + i));
      }
      ++check;
    }
  }
}

ir::Program Slots::finish() && {
  for (const ir::NodeId output : graph_.outputs) program_.outputs.push_back(of(output));
  trace_checks();
  mark_last_uses();
  return std::move(program_);
}

}  // namespace kiln::detail::passes
