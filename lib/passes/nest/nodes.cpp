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

bool assigns_window(const ir::Node& node) { return node.is<Update>() || node.is<DynamicUpdate>(); }

std::optional<Section> section_of(const ir::Graph& graph, const ir::Node& node) {
  ir::op::Window given;
  if (const auto* slice = node.as<ir::op::Slice>()) {
    given = {slice->starts, slice->steps, {}, false};
  } else if (const auto* update = node.as<Update>()) {
    given = {update->starts, update->steps, {}, false};
  } else if (const auto* moving_slice = node.as<DynamicSlice>()) {
    given = moving_slice->window;
  } else if (const auto* moving_update = node.as<DynamicUpdate>()) {
    given = moving_update->window;
  } else {
    return std::nullopt;
  }
  Section window{assigns_window(node) ? graph[node.operands[1]].type.shape : node.type.shape,
                 std::move(given.starts),
                 std::move(given.steps),
                 {},
                 given.checked};
  window.start_operands.resize(window.shape.size());
  auto operand = node.operands.end() - std::ssize(given.moving);
  for (const std::int64_t axis : given.moving) window.start_operands[axis] = *operand++;
  for (std::size_t axis = 0; axis < window.shape.size(); ++axis) {
    if (window.shape[axis] == 1) window.steps[axis] = 1;
  }
  return window;
}

bool is_opaque(const ir::Node& node) {
  if (node.is<Linalg>() || node.is<Fourier>()) return false;
  const auto* sort = node.as<Sort>();
  return sort != nullptr ? !sort->as_network : has_trait(node.operation, ir::Trait::opaque);
}

bool takes_as_scalar(const ir::Graph& graph, const ir::Node& node, std::size_t operand) {
  const auto* loop = node.as<For>();
  if (loop == nullptr || (operand >= 2 && operand < 2 + loop->results.size())) return false;
  const ir::Node& given = graph[node.operands[operand]];
  return given.is<Scalar>() || given.is<Series>();
}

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
