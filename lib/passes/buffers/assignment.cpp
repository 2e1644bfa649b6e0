// Buffer assignment. A buffer can be overwritten only by its last reader, so each node counts the
// clusters that have yet to read it. An output of the graph, or an input that is not donated or not
// aligned, counts one more and so is never spent. When all steps are there, a walk backwards finds
// the last use of each buffer, where the runtime releases it.

#include "passes/buffers/assignment.hpp"

#include <algorithm>
#include <ranges>

#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

/// A node's operands or, for a result of a loop, those of the loop that it depends on.
std::vector<ir::NodeId> sources_of(const ir::Graph& graph, ir::NodeId id) {
  const auto* result = graph[id].as<ir::op::Result>();
  const ir::Node& tuple = result != nullptr ? graph[graph[id].operands[0]] : graph[id];
  if (result == nullptr || !tuple.is<ir::op::For>()) return graph[id].operands;
  const std::vector<bool> behind =
      ir::operands_behind(*tuple.as<ir::op::For>(), tuple.operands.size(), result->index);
  std::vector<ir::NodeId> sources;
  for (std::size_t i = 0; i < behind.size(); ++i) {
    if (behind[i]) sources.push_back(tuple.operands[i]);
  }
  return sources;
}

}  // namespace

BufferAssignment::BufferAssignment(const ir::Graph& graph, const Fusion& fusion,
                                   const std::vector<bool>& donated)
    : graph_(graph), buffers_(graph.size()), uses_(graph.size()) {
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

ir::LogicalBufferId BufferAssignment::temporary(std::int64_t bytes, bool zeroed) {
  program_.buffers.push_back({.bytes = bytes, .zeroed = zeroed});
  return static_cast<ir::LogicalBufferId>(program_.buffers.size() - 1);
}

ir::LogicalBufferId BufferAssignment::table(
    std::shared_ptr<const std::vector<std::byte>> contents) {
  const auto known = std::ranges::find_if(program_.buffers, [&](const ir::LogicalBuffer& buffer) {
    return buffer.contents && *buffer.contents == *contents;
  });
  const auto id = static_cast<ir::LogicalBufferId>(known - program_.buffers.begin());
  if (known == program_.buffers.end())
    program_.buffers.push_back({.bytes = std::ssize(*contents), .contents = std::move(contents)});
  return id;
}

void BufferAssignment::give_table(std::vector<std::byte> contents, ir::NodeId to) {
  give(table(std::make_shared<const std::vector<std::byte>>(std::move(contents))), to);
  ++uses_[to];
}

ir::LogicalBufferId BufferAssignment::of(ir::NodeId node) {
  node = storage_of(graph_, node);
  if (const auto known = buffers_[node]) return *known;
  const ir::Type& type = graph_[node].type;
  if (type.count() > INT64_MAX / size_of(type.dtype)) {
    fail<OutOfMemory>("a tensor of type {} is too large to store", to_string(type));
  }
  const ir::LogicalBufferId buffer = temporary(type.bytes());
  for (const std::int64_t extent : type.shape) {
    if (const ir::DynamicExtent* dynamic = graph_.dynamic(extent))
      program_.buffers[buffer].extents.push_back(*dynamic);
  }
  if (const auto* input = graph_[node].as<ir::op::Input>())
    program_.buffers[buffer].input = input->index;
  buffers_[node] = buffer;
  return buffer;
}

ir::LogicalBufferId BufferAssignment::report(ir::NodeId node, std::int64_t axis) {
  const auto [known, added] = reports_.try_emplace({node, axis}, 0);
  if (added) known->second = temporary(sizeof(std::int64_t), true);
  return known->second;
}

bool BufferAssignment::is_spent(ir::NodeId node) const { return uses_[node] == 1; }

ir::LogicalBufferId BufferAssignment::take(ir::NodeId node) {
  const ir::LogicalBufferId buffer = of(node);
  program_.buffers[buffer].overwritten = program_.buffers[buffer].input.has_value();
  ++uses_[node];  // no other output may take it too
  return buffer;
}

void BufferAssignment::hand_over(ir::NodeId from, ir::NodeId to) { give(take(from), to); }

void BufferAssignment::share(ir::NodeId from, ir::NodeId to) {
  hand_over(from, to);
  ++uses_[to];
}

void BufferAssignment::done_with(const Cluster& cluster) {
  for (const ir::NodeId input : cluster.inputs) --uses_[input];
  ++cluster_;
}

void BufferAssignment::mark_last_uses() {
  std::vector<bool> needed_later(program_.buffers.size());
  for (const ir::LogicalBufferId buffer : program_.outputs) needed_later[buffer] = true;
  for (const ir::IndexCheck& check : program_.checks) needed_later[check.buffer] = true;
  for (ir::Step& step : std::views::reverse(program_.steps)) {
    for (const ir::LogicalBufferId buffer : ir::buffers_of(step)) {
      if (!needed_later[buffer] && !program_.buffers[buffer].input &&
          !program_.buffers[buffer].contents)
        step.last_uses.push_back(buffer);
      needed_later[buffer] = true;
    }
  }
}

// Which outputs depend on each node, for 64 outputs at a time.
void BufferAssignment::trace_checks() {
  for (const auto& [where, buffer] : reports_) {
    const ir::Node& node = graph_[where.first];
    const bool reads = !is_update(node);
    const std::optional<Section> section = section_of(graph_, node);
    const ir::Node& index = graph_[section ? section->start_operands[where.second].value()
                                           : node.operands[where.second + (reads ? 1 : 2)]];
    const char* name =
        section ? (reads ? "index" : "indexed assignment") : (reads ? "gather" : "scatter");
    program_.checks.push_back({buffer, name, where.second,
                               graph_[node.operands[0]].type.shape[where.second],
                               is_unsigned(index.type.dtype)});
  }
  std::vector<std::vector<ir::NodeId>> checked;
  for (const auto& [where, buffer] : reports_) checked.push_back({where.first});
  for (auto& [results, check] : inner_checks_) {
    checked.push_back(results);
    check.outputs.clear();
    program_.checks.push_back(std::move(check));
  }
  for (std::size_t first = 0; first < graph_.outputs.size() && !checked.empty(); first += 64) {
    const std::size_t count = std::min<std::size_t>(64, graph_.outputs.size() - first);
    std::vector<std::uint64_t> reaches(graph_.size());
    for (std::size_t i = 0; i < count; ++i)
      reaches[graph_.outputs[first + i]] |= std::uint64_t{1} << i;
    for (ir::NodeId id = graph_.size(); id-- > 0;) {
      for (const ir::NodeId source : sources_of(graph_, id)) reaches[source] |= reaches[id];
    }
    auto check = program_.checks.begin();
    for (const std::vector<ir::NodeId>& nodes : checked) {
      std::uint64_t failed = 0;
      for (const ir::NodeId node : nodes) failed |= reaches[node];
      for (std::size_t i = 0; i < count; ++i) {
        if ((failed >> i & 1U) != 0)
          check->outputs.push_back(static_cast<std::uint32_t>(first + i));
      }
      ++check;
    }
  }
}

ir::Program BufferAssignment::finish() && {
  for (const ir::NodeId output : graph_.outputs) program_.outputs.push_back(of(output));
  trace_checks();
  mark_last_uses();
  return std::move(program_);
}

}  // namespace kiln::detail::passes
