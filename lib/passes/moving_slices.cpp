#include "passes/moving_slices.hpp"

#include <algorithm>

#include "passes/products/views.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

/// The `length` rows from `start` on, as one of all the windows of that length. The position within
/// a window then stays an index expression, where adding the start to it would need a gather.
NodeId window(ir::Graph& out, NodeId source, std::int64_t length, NodeId start) {
  ir::Type type = out[source].type;
  formula::Integers strides = ir::row_major_strides(type.shape);
  strides.insert(strides.begin(), std::int64_t{strides[0]});
  Shape all{type.shape[0] - length + 1};
  type.shape[0] = length;
  for (const std::int64_t extent : type.shape) all.push_back(extent);

  std::vector operands{formula::strided({&out, source}, all, strides).id, start};
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    Shape column{type.shape[axis]};
    while (column.size() < type.shape.size() - axis) column.push_back(1);
    const NodeId positions = out.add(ir::op::Iota{}, {DType::i64, type.shape[axis]});
    operands.push_back(formula::reshape({&out, positions}, column).id);
  }
  return out.add(ir::op::Gather{.checked = false}, type, operands);
}

}  // namespace

ir::Graph move_slices(const ir::Graph& graph, std::span<const NodeId> slices) {
  auto scalars =
      static_cast<std::uint32_t>(std::ranges::count_if(graph.nodes, &ir::Node::is<ir::op::Scalar>));
  NodeId id = 0;
  return rewrite(graph, [&](ir::Graph& out, ir::Node& node) -> std::optional<NodeId> {
    if (!std::ranges::binary_search(slices, id++)) return std::nullopt;
    std::int64_t& first = std::get<ir::op::Slice>(node.operation).starts[0];
    const NodeId start = out.add(
        ir::op::Scalar{.index = scalars++, .value = ir::Literal::integer(DType::i64, first)},
        {DType::i64, {}});
    node.operands[0] = window(out, node.operands[0], node.type.shape[0], start);
    first = 0;
    return std::nullopt;
  });
}

}  // namespace kiln::detail::passes
