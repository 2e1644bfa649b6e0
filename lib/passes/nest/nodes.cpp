#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {

using namespace ir::op;

bool is_free(const ir::Node& node) {
  if (const auto* map = node.as<Map>()) {
    return map->op == ScalarOp::real || map->op == ScalarOp::imag;
  }
  return ir::is_view(node.operation) || node.is<Scalar>() || node.is<Constant>() || node.is<Iota>();
}

bool is_update(const ir::Node& node) { return node.is<Update>() || node.is<Scatter>(); }

bool is_opaque(const ir::Node& node) { return node.is<Sort>() || node.is<External>(); }

bool is_sweep(const ir::Node& node) { return node.is<Reduce>() || node.is<Scan>(); }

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
