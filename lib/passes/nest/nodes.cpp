#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {

using namespace ir::op;

bool is_free(const ir::Node& node) {
  if (const auto* map = node.as<Map>()) {
    return map->op == ScalarOp::real || map->op == ScalarOp::imag;
  }
  return has_trait(node.operation, ir::Trait::free);
}

bool is_update(const ir::Node& node) { return has_trait(node.operation, ir::Trait::update); }

bool is_opaque(const ir::Node& node) { return has_trait(node.operation, ir::Trait::opaque); }

bool is_reduction_or_scan(const ir::Node& node) {
  return has_trait(node.operation, ir::Trait::combines);
}

ir::NodeId storage_of(const ir::Graph& graph, ir::NodeId id) {
  while (graph[id].is<Reshape>()) id = graph[id].operands[0];
  return id;
}

Shape domain_of(const ir::Graph& graph, const ir::Node& node) {
  if (!is_update(node)) return node.type.shape;
  Shape shape;
  for (std::size_t i = 1; i < node.operands.size(); ++i) {
    shape = ir::broadcast_shapes(shape, graph[node.operands[i]].type.shape).value_or(shape);
  }
  return shape;
}

}  // namespace kiln::detail::passes
