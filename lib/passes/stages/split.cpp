// Which producers become stages. One that is inlined is computed for each offset at which it is
// read. As a stage it is computed once, but then stored on chip and loaded for each offset. A walk
// from the outputs back collects the offsets of every node, and takes whichever is less work.
// Stages that are equally far from the outputs and have one shape are one nest, so they share their
// loads and their barrier.

#include "passes/stages/split.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "ir/support.hpp"
#include "passes/nest/view_index.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;
using ir::NodeId;

constexpr std::int64_t longest_local_reduction = 256;
constexpr std::size_t most_stages = 12, most_stage_terms = 768;
/// What a stage costs for each element beside its loads: a store, and its share of a barrier.
constexpr int stage_overhead = 4;

/// One way in which a node is read.
struct Reading {
  std::size_t stage = 0;
  std::uint64_t offset = 0;  ///< a hash that adds as the offsets do
  bool at_edge = false;      ///< for one line only, which costs next to nothing
  auto operator<=>(const Reading&) const = default;
};

std::uint64_t hash_of(std::span<const std::int64_t> offsets) {
  std::uint64_t hash = 0;
  for (const std::int64_t offset : offsets) hash = (hash * 1'000'003) + offset;
  return hash;
}

class Splitter {
 public:
  Splitter(const ir::Graph& graph, const Group& group) : graph_(graph), group_(group) {
    measure_expressions();
    for (const NodeId id : group.outputs) readings_[id];
    // Walking backwards, each node has heard from all its readers.
    for (auto next = readings_.end(); next != readings_.begin();) {
      --next;
      visit(next->first, next->second);
    }
  }

  std::optional<Pipeline> build() {
    if (is_too_large_ || stages_.size() > most_stages) return std::nullopt;
    std::ranges::stable_sort(stages_, std::greater(), &Part::level);
    Pipeline pipeline;
    for (Part& part : stages_) {
      std::ranges::sort(part.members);
      std::ranges::sort(part.roots);
      Built built = build_nest(graph_, {part.members, part.roots, group_.stored, most_stage_terms,
                                        /*whole_updates=*/true, /*notes_positions=*/true});
      std::optional<Nest>& plain = built.alternative ? built.alternative : built.nest;
      if (!plain || !can_be_stage(*plain)) return std::nullopt;
      Pipeline::Stage stage{std::move(*plain)};
      for (const Buffer& buffer : stage.nest.buffers) {
        const ir::Type& type = graph_[buffer.node].type;
        if (buffer.role == Buffer::Role::report || is_complex(type.dtype)) return std::nullopt;
        const std::optional<TensorId> known = tensor_of(pipeline, buffer.node);
        // A view of a stage may lead past it, to a member that no stage stores.
        if (!known && buffer.role == Buffer::Role::input && is_member(buffer.node))
          return std::nullopt;
        stage.tensors.push_back(known ? *known
                                      : pipeline.add_tensor(buffer, without_unit_axes(type.shape)));
      }
      pipeline.stages.push_back(std::move(stage));
    }
    return pipeline;
  }

 private:
  struct Part {
    int level = 0;  ///< more than that of every stage that reads it
    Shape shape;
    std::vector<NodeId> members, roots;
  };

  [[nodiscard]] bool is_member(NodeId id) const {
    return std::ranges::binary_search(group_.members, id);
  }
  [[nodiscard]] bool is_inside(NodeId id) const {
    return is_member(id) || (is_free(graph_[id]) && !(*group_.stored)[id]);
  }

  /// What each member costs with the operands that nothing else reads, if the others are loaded.
  void measure_expressions() {
    std::map<NodeId, int> readers;
    for (const NodeId id : group_.members) {
      for (const NodeId operand : graph_[id].operands) ++readers[operand];
    }
    for (const NodeId id : group_.members) {
      const ir::Node& node = graph_[id];
      std::int64_t cost = node.is<op::Map>() ? ir::info(node.as<op::Map>()->op).cost : 1;
      for (const NodeId operand : std::set(node.operands.begin(), node.operands.end())) {
        const bool is_own = is_member(operand) && readers[operand] == 1;
        cost += is_own ? costs_[operand] : (graph_[operand].type.count() > 1 ? 1 : 0);
      }
      const std::int64_t steps =
          node.is<op::Reduce>() ? graph_[node.operands[0]].type.count() / node.type.count() : 1;
      costs_[id] = std::min<std::int64_t>(cost * steps, 1 << 20);
    }
  }

  [[nodiscard]] bool is_worth_a_stage(NodeId id, const std::set<Reading>& readings) const {
    if (std::ranges::binary_search(group_.outputs, id)) return true;
    const ir::Node& node = graph_[id];
    if (!is_member(id) || is_free(node)) return false;
    // Two stages might add in different orders.
    if (node.is<op::Reduce>() && readings.size() > 1) return true;
    // A tile has no part of what is broadcast over it.
    if (std::ranges::any_of(readings, [&](const Reading& it) {
          return without_unit_axes(node.type.shape).size() < stages_[it.stage].shape.size() &&
                 node.type.count() * longest_local_reduction <
                     ir::element_count(stages_[it.stage].shape);
        })) {
      return false;
    }
    const auto reads = std::ranges::count(readings, false, &Reading::at_edge);
    return (reads - 1) * costs_.at(id) > reads + stage_overhead;
  }

  std::size_t stage_for(NodeId id, const std::set<Reading>& readings) {
    int level = 0;
    for (const Reading& it : readings) level = std::max(level, stages_[it.stage].level + 1);
    const Shape shape = without_unit_axes(graph_[id].type.shape);
    const auto same = std::ranges::find_if(
        stages_, [&](const Part& it) { return it.level == level && it.shape == shape; });
    const auto stage = static_cast<std::size_t>(same - stages_.begin());
    if (same == stages_.end()) stages_.push_back({level, shape});
    stages_[stage].roots.push_back(id);
    return stage;
  }

  void visit(NodeId id, std::set<Reading> readings) {
    if (is_worth_a_stage(id, readings)) readings = {{stage_for(id, readings)}};
    for (const Reading& reading : readings) {
      std::vector<NodeId>& members = stages_[reading.stage].members;
      if (is_member(id) && (members.empty() || members.back() != id)) members.push_back(id);
      for (std::size_t i = 0; i < graph_[id].operands.size(); ++i) pass_on(graph_[id], i, reading);
    }
  }

  void pass_on(const ir::Node& node, std::size_t operand, Reading reading) {
    const NodeId source = node.operands[operand];
    if (!is_inside(source)) return;
    std::set<Reading>& readings = readings_[source];
    is_too_large_ |= readings.size() > most_stage_terms;
    if (is_too_large_) return;
    const Shape& shape = graph_[source].type.shape;
    std::int64_t places = 1;
    if (const auto* slice = node.as<op::Slice>()) {
      reading.offset += hash_of(slice->starts);
    } else if (const auto* pad = node.as<op::Pad>()) {
      reading.offset -= hash_of(pad->before);
    } else if (const auto* roll = node.as<op::Roll>()) {
      std::vector<std::int64_t> shifts(shape.size());
      shifts[roll->axis] = roll->shift;
      reading.offset -= hash_of(shifts);
    } else if (const auto* update = node.as<op::Update>(); update != nullptr && operand == 1) {
      reading.offset -= hash_of(update->starts);
      reading.at_edge |= ir::element_count(shape) * 8 < node.type.count();
    } else if (node.is<op::Strided>()) {
      places =
          std::clamp<std::int64_t>(ceil_div(node.type.count(), ir::element_count(shape)), 1, 32);
    }
    for (; places > 0; --places, ++reading.offset) readings.insert(reading);
  }

  const ir::Graph& graph_;
  const Group& group_;
  std::map<NodeId, std::int64_t> costs_;
  std::map<NodeId, std::set<Reading>> readings_;
  std::vector<Part> stages_;
  bool is_too_large_ = false;
};

}  // namespace

bool is_local(const ir::Graph& graph, const ir::Node& node) {
  if (node.type.count() == 0 || graph.has_dynamic_axis(node.type.shape)) return false;
  if (const auto* reduce = node.as<op::Reduce>()) {
    return !ir::is_tuple(node.operation) && !reduce->of_product &&
           graph[node.operands[0]].type.count() / node.type.count() <= longest_local_reduction;
  }
  return node.is<op::Map>() || node.is<op::Update>() || node.is<op::Concatenate>() ||
         (is_free(node) && !node.is<op::DynamicSlice>());
}

std::optional<Pipeline> split_into_stages(const ir::Graph& graph, const Group& group) {
  const auto is_member_local = [&](NodeId id) { return is_local(graph, graph[id]); };
  if (!graph.extents.empty() || !std::ranges::all_of(group.members, is_member_local))
    return std::nullopt;
  return Splitter(graph, group).build();
}

std::optional<Pipeline> pipeline_of(const ir::Graph& graph, const Group& group) {
  std::optional<Pipeline> pipeline = split_into_stages(graph, group);
  if (!pipeline) return std::nullopt;
  std::set<TensorId> passed;
  for (const Pipeline::Stage& stage : pipeline->stages) {
    for (const StageAccess& access : accesses_of(*pipeline, stage)) {
      if (access.load != no_term && pipeline->is_written(access.tensor))
        passed.insert(access.tensor);
    }
  }
  for (const TensorId id : passed) {
    Pipeline::Tensor& tensor = pipeline->tensors[id];
    tensor.live_out = std::ranges::binary_search(group.outputs, tensor.buffer.node);
    pipeline->put_on_chip(id);
  }
  return passed.empty() ? std::nullopt : std::move(pipeline);
}

std::optional<TensorId> tensor_of(const Pipeline& pipeline, NodeId node) {
  const auto found = std::ranges::find(pipeline.tensors, node,
                                       [](const Pipeline::Tensor& it) { return it.buffer.node; });
  if (found == pipeline.tensors.end()) return std::nullopt;
  return static_cast<TensorId>(found - pipeline.tensors.begin());
}

}  // namespace kiln::detail::passes
