#include "passes/products/offload.hpp"

#include <algorithm>
#include <map>

#include "ir/product_call.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/nest/view_index.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

constexpr NodeId nobody = ~NodeId{0};
constexpr NodeId several = nobody - 1;

/// An operand as elements of another node's buffer.
struct Source {
  NodeId node = 0;
  ir::Strides strides;
};

bool is_aligned(const ir::Graph& graph, NodeId id) {
  const auto* input = graph[storage_of(graph, id)].as<ir::op::Input>();
  return input == nullptr || input->aligned;
}

/// The strides of a position that is linear in the pool's variables, one for each axis.
std::optional<ir::Strides> strides_of(const ir::IndexPool& pool, ir::Index position,
                                      const Shape& shape) {
  ir::Strides strides{shape, std::vector<std::int64_t>(shape.size()), pool.sum(position).constant};
  for (const auto& [id, step] : pool.sum(position).terms) {
    if (pool.atom(id).kind != ir::Atom::Kind::variable) return std::nullopt;
    strides.steps[pool.atom(id).id] = step;
  }
  std::int64_t outside = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) strides.steps[axis] = outside;
    outside = strides.steps[axis] * shape[axis];
  }
  return strides;
}

/// The ways to read an operand: through as many of its views as strides express, and as a copy.
std::vector<Source> sources_of(const ir::Graph& graph, NodeId id) {
  const ir::Type& type = graph[id].type;
  const Source copy{id, {type.shape, ir::row_major_strides(type.shape), 0, is_aligned(graph, id)}};
  Source deepest = copy;
  ir::IndexPool pool;
  Position at;
  for (const std::int64_t extent : type.shape)
    at.push_back(pool.variable(pool.add_variable(extent)));
  while (ir::is_view(graph[id].operation) && !graph[id].is<ir::op::Pad>()) {
    const ir::Node& view = graph[id];
    id = view.operands[0];
    std::optional<Position> inner = view_position(pool, view, graph[id].type.shape, at);
    if (!inner) break;
    at = std::move(*inner);
    if (auto strides = strides_of(pool, pool.flatten(at, graph[id].type.shape), type.shape)) {
      strides->aligned = is_aligned(graph, id) && strides->offset * size_of(type.dtype) % 16 == 0;
      deepest = {id, *strides};
    }
  }
  if (storage_of(graph, deepest.node) == storage_of(graph, copy.node)) return {copy};
  return {deepest, copy};
}

class Offloader {
 public:
  Offloader(const ir::Graph& graph, const ir::Target& target, const CompileOptions& options)
      : graph_(graph), target_(target), options_(options), reader_(graph.size(), nobody) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph[id].operands) {
        reader_[operand] = reader_[operand] == nobody ? id : several;
      }
    }
    for (const NodeId output : graph.outputs) reader_[output] = several;
  }

  ir::Graph run() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (ir::is_product(graph_[id].operation) && !is_better_generated(graph_[id])) offer(id);
    }
    std::vector<NodeId> moved;
    return remove_dead_code(rewrite(graph_, [&](ir::Graph& out, const ir::Node& node) {
      const auto call = calls_.find(static_cast<NodeId>(moved.size()));
      if (call == calls_.end()) {
        moved.push_back(out.add(node.operation, node.type, node.operands));
      } else {
        for (NodeId& operand : call->second.operands) operand = moved[operand];
        const NodeId tuple = out.add(call->second.operation, node.type, call->second.operands);
        moved.push_back(out.add(ir::op::Result{0}, node.type, {tuple}));
      }
      return moved.back();
    }));
  }

 private:
  /// A GPU library's tiles are mostly empty for a thin matrix, or a few input channels.
  [[nodiscard]] bool is_better_generated(const ir::Node& node) const {
    const auto* conv = node.as<ir::op::Conv>();
    const auto& options = conv != nullptr ? conv->options : node.as<ir::op::Matmul>()->options;
    if (target_.is_cpu() || node.type.dtype != DType::f32 || options.tf32 || options.autotune)
      return false;
    const Shape& b = graph_[node.operands[1]].type.shape;
    if (conv != nullptr)
      return conv->kind == ir::op::ConvKind::forward && conv->groups == 1 && b[1] <= 4 &&
             b[0] >= 16;
    const Shape& result = node.type.shape;
    const std::int64_t depth = b[b.size() - 2];
    return std::min({depth, result.back(), result[result.size() - 2]}) <= 16 &&
           node.type.count() < (1 << 24) / std::max<std::int64_t>(depth, 1);
  }

  /// The other operand of the one node that reads `id`, if that is this operation in `id`'s shape.
  [[nodiscard]] std::optional<NodeId> partner(NodeId id, ScalarOp op) const {
    if (reader_[id] >= several) return std::nullopt;
    const ir::Node& reader = graph_[reader_[id]];
    const auto* map = reader.as<ir::op::Map>();
    if (map == nullptr || map->op != op || reader.type != graph_[id].type) return std::nullopt;
    return reader.operands[reader.operands[0] == id ? 1 : 0];
  }

  /// A 16-bit product is rounded before its bias is added, which a library would not do.
  [[nodiscard]] std::optional<NodeId> bias_of(NodeId product) const {
    const auto& [dtype, shape] = graph_[product].type;
    const std::optional<NodeId> bias = partner(product, ScalarOp::add);
    if (!options_.fuse || is_half(dtype) || !bias || !is_aligned(graph_, *bias))
      return std::nullopt;
    const std::size_t from_end = graph_[product].is<ir::op::Matmul>() ? 1 : shape.size() - 1;
    const ir::Type& given = graph_[*bias].type;
    const std::int64_t extent = shape[shape.size() - from_end];
    const bool fits = given.count() == extent && given.shape.size() >= from_end &&
                      given.shape[given.shape.size() - from_end] == extent;
    return fits ? bias : std::nullopt;
  }

  [[nodiscard]] bool is_rectified(NodeId id) const {
    const std::optional<NodeId> floor = partner(id, ScalarOp::max);
    return floor && constant_value(graph_, *floor) == ir::Literal{graph_[id].type.dtype, 0};
  }

  /// Asks for the most that could be saved first.
  void offer(NodeId product) {
    const ir::Node& node = graph_[product];
    const std::optional<NodeId> bias = bias_of(product);
    std::vector<NodeId> ends{product};
    if (bias) ends.push_back(reader_[product]);
    if (bias && is_rectified(ends.back())) ends.push_back(reader_[ends.back()]);
    // Where a CPU's library declines the ReLU, the generated convolution beats a second pass.
    const bool all_or_none = target_.is_cpu() && node.is<ir::op::Conv>() && ends.size() == 3;
    const std::size_t least = all_or_none ? 2 : 0;

    for (const Source& a : sources_of(graph_, node.operands[0])) {
      for (const Source& b : sources_of(graph_, node.operands[1])) {
        for (std::size_t folded = ends.size(); folded-- > least;) {
          if (calls_.contains(ends[folded])) continue;  // the bias is itself a product
          const auto call = options_.libraries(
              {node.operation, node.type, {a.strides, b.strides}, folded > 0, folded > 1});
          if (!call) continue;
          std::vector operands{a.node, b.node};
          if (bias && folded > 0) operands.push_back(*bias);
          calls_.emplace(ends[folded], ir::Node{*call, node.type, operands});
          return;
        }
      }
    }
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  const CompileOptions& options_;
  std::vector<NodeId> reader_;        ///< by node
  std::map<NodeId, ir::Node> calls_;  ///< by the node that each replaces
};

}  // namespace

ir::Graph offload_products(ir::Graph graph, const ir::Target& target,
                           const CompileOptions& options) {
  if (!options.libraries ||
      std::ranges::none_of(graph.nodes, ir::is_product, &ir::Node::operation)) {
    return graph;
  }
  return Offloader(graph, target, options).run();
}

}  // namespace kiln::detail::passes
