#include "passes/products/offers.hpp"

#include "passes/nest/nodes.hpp"
#include "passes/nest/view_index.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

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
  const auto has_strides = [](const ir::Node& node) {
    return ir::is_view(node.operation) && !node.is<ir::op::Pad>() &&
           !node.is<ir::op::DynamicSlice>();
  };
  while (has_strides(graph[id])) {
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

/// Finds the epilogues that libraries have.
class Epilogue {
 public:
  Epilogue(const ir::Graph& graph, const std::vector<std::optional<NodeId>>& readers)
      : graph_(graph), readers_(readers) {}

  /// The other operand of the one node that reads `id`, if that is this operation in `id`'s shape.
  [[nodiscard]] std::optional<NodeId> partner(NodeId id, ScalarOp op) const {
    if (!readers_[id]) return std::nullopt;
    const ir::Node& reader = graph_[*readers_[id]];
    const auto* map = reader.as<ir::op::Map>();
    if (map == nullptr || map->op != op || reader.type != graph_[id].type) return std::nullopt;
    return reader.operands[reader.operands[0] == id ? 1 : 0];
  }

  /// A 16-bit product is rounded before its bias is added, which a library would not do.
  [[nodiscard]] std::optional<NodeId> bias_of(NodeId product) const {
    const auto& [dtype, shape] = graph_[product].type;
    const std::optional<NodeId> bias = partner(product, ScalarOp::add);
    if (is_half(dtype) || !bias || !is_aligned(graph_, *bias)) return std::nullopt;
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

 private:
  const ir::Graph& graph_;
  const std::vector<std::optional<NodeId>>& readers_;
};

}  // namespace

std::vector<Offer> offers_for(const ir::Graph& graph,
                              const std::vector<std::optional<NodeId>>& readers, NodeId product,
                              bool folds) {
  const ir::Node& node = graph[product];
  const Epilogue epilogue(graph, readers);
  const std::optional<NodeId> bias = folds ? epilogue.bias_of(product) : std::nullopt;
  std::vector<NodeId> ends{product};
  if (bias) ends.push_back(*readers[product]);
  if (bias && epilogue.is_rectified(ends.back())) ends.push_back(*readers[ends.back()]);

  std::vector<Offer> offers;
  for (const Source& a : sources_of(graph, node.operands[0])) {
    for (const Source& b : sources_of(graph, node.operands[1])) {
      for (std::size_t folded = ends.size(); folded-- > 0;) {
        offers.push_back(
            {{node.operation, node.type, {a.strides, b.strides}, folded > 0, folded > 1},
             ends[folded],
             {a.node, b.node}});
        if (bias && folded > 0) offers.back().operands.push_back(*bias);
      }
    }
  }
  return offers;
}

}  // namespace kiln::detail::passes
