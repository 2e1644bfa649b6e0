// Vectorisation of a function over a batch. A loop over the members would run many small kernels,
// so each operation is replaced by one that takes a stack of operands, with the batch as its first
// axis. A walk in order gives a stack to each node that follows from an argument. All other nodes
// stay as they are, and are shared:
//
//   y: [m] = sum(w: [m, k] * x: [k], axis 1)     y: [n, m] = sum(w: [m, k] * x: [n, 1, k], axis 2)

#include "passes/batch/batch.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/verify/verify.hpp"
#include "passes/batch/rules.hpp"

#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace batching {
namespace {

using ir::NodeId;

class Batcher {
 public:
  Batcher(ir::Graph& graph, std::int64_t size) : graph_(graph), size_(size) {}

  void bind(NodeId argument, Value stack) { stacks_[argument] = {stack}; }

  std::vector<Image> run(const std::vector<NodeId>& outputs) {
    const std::vector<bool> live = needed_nodes(graph_, outputs);
    for (NodeId id = 0; id < live.size(); ++id) {
      if (live[id] && !stacks_.contains(id)) visit(id);
    }
    return images_of(outputs);
  }

 private:
  void visit(NodeId id) {
    const auto is_stack = [&](NodeId operand) { return stacks_.contains(operand); };
    if (std::ranges::none_of(graph_[id].operands, is_stack)) return;
    if (const auto* result = graph_[id].as<op::Result>()) {
      return bind(id, stacks_[graph_[id].operands[0]][result->index]);
    }
    const Step step{graph_[id], images_of(graph_[id].operands), size_};
    std::optional<Values> stacks = apply_rule(step);
    stacks_[id] = stacks ? std::move(*stacks) : one_by_one(step);
  }

  [[nodiscard]] std::vector<Image> images_of(const std::vector<NodeId>& ids) const {
    std::vector<Image> images;
    for (const NodeId id : ids) {
      const auto found = stacks_.find(id);
      images.push_back(found == stacks_.end() ? Image{{&graph_, id}}
                                              : Image{found->second[0], true});
    }
    return images;
  }

  ir::Graph& graph_;
  std::int64_t size_;
  std::unordered_map<NodeId, Values> stacks_;  ///< a tuple has one for each result
};

}  // namespace

bool Step::has_stack(std::size_t first, std::size_t end) const {
  const std::span some = std::span(operands).first(std::min(end, operands.size())).subspan(first);
  return std::ranges::any_of(some, &Image::is_stack);
}

Shape Step::shape(std::size_t i) const { return graph()[node.operands[i]].type.shape; }

std::size_t Step::rank_from(std::size_t first) const {
  std::size_t rank = 0;
  for (std::size_t i = first; i < operands.size(); ++i) rank = std::max(rank, shape(i).size());
  return rank;
}

Values Step::aligned(std::size_t first, std::size_t rank) const {
  Values values;
  for (std::size_t i = first; i < operands.size(); ++i) {
    Shape member = shape(i);
    while (member.size() < rank) member = with_leading(1, member);
    values.push_back(is_stack(i) ? reshaped(x(i), with_leading(size, member)) : x(i));
  }
  return values;
}

Value Step::add(ir::Operation operation, const Values& inputs) const {
  return add_node(std::move(operation), inputs,
                  ir::Type{node.type.dtype, with_leading(size, node.type.shape)});
}

std::vector<Image> batch_function(ir::Graph& graph, const ir::Graph& function,
                                  std::span<const Image> inputs, std::int64_t size) {
  // One member of each stack stands for the argument while the function is copied. It is left dead.
  Batcher batcher(graph, size);
  Values arguments;
  for (const auto& [value, is_stack] : inputs) {
    arguments.push_back(is_stack ? row_at(value, integer(value, DType::i64, 0)) : value);
    if (is_stack) batcher.bind(arguments.back().id, value);
  }
  return batcher.run(ids_of(inlined(graph, function, arguments)));
}

}  // namespace batching

ir::Graph batch(ir::Graph graph, std::span<const ir::NodeId> arguments,
                std::span<const ir::NodeId> stacks) {
  using namespace batching;
  const std::int64_t size = graph[stacks[0]].type.shape[0];
  const std::vector<ir::NodeId> outputs = std::exchange(graph.outputs, {});
  if (size == 0) {
    for (const ir::NodeId id : outputs) {
      graph.outputs.push_back(empty_stack({&graph, id}, 0, ir::Type(graph[id].type)).id);
    }
    return graph;
  }
  Batcher batcher(graph, size);
  for (std::size_t i = 0; i < stacks.size(); ++i) batcher.bind(arguments[i], {&graph, stacks[i]});
  for (const Image& image : batcher.run(outputs)) graph.outputs.push_back(image.stacked(size).id);
  verify_after("batch", [&] {
    if (!outputs.empty()) ir::verify(graph);
  });
  return graph;
}

}  // namespace kiln::detail::passes
