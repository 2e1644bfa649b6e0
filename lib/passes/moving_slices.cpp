// The start of a slice is part of a plan's key, so a loop over batches would be planned again at
// each turn. This pass takes the start along axis 0 out of the slices that the runtime names. The
// source is viewed as all its windows of the slice's length, and a gather picks one of them by a
// new scalar. The slice stays, with a start of 0, for its other axes.

#include "passes/moving_slices.hpp"

#include <algorithm>

#include "ir/builder/value.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::NodeId;

/// The `length` rows from `start` on, as one of all the windows of that length. The position within
/// a window then stays an index expression, where adding the start to it would need a gather.
Value window(Value source, std::int64_t length, Value start) {
  ir::Type type{source.dtype(), shape_of(source)};
  Integers strides = ir::row_major_strides(type.shape);
  strides.insert(strides.begin(), std::int64_t{strides[0]});
  Shape all{type.shape[0] - length + 1};
  type.shape[0] = length;
  for (const std::int64_t extent : type.shape) all.push_back(extent);

  std::vector operands{strided(source, all, {strides}), start};
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    operands.push_back(coordinate(*source.graph, DType::i64, type.shape, axis));
  }
  return add_node(ir::op::Gather{.checked = false}, operands, type);
}

}  // namespace

ir::Graph move_slices(const ir::Graph& graph, std::span<const NodeId> slices) {
  auto scalars =
      static_cast<std::uint32_t>(std::ranges::count_if(graph.nodes, &ir::Node::is<ir::op::Scalar>));
  NodeId id = 0;
  return rewrite(graph, [&](ir::Graph& out, ir::Node& node) -> std::optional<NodeId> {
    if (!std::ranges::binary_search(slices, id++)) return std::nullopt;
    std::int64_t& first = std::get<ir::op::Slice>(node.operation).starts[0];
    const ir::op::Scalar start{scalars++, ir::Literal::integer(DType::i64, first)};
    node.operands[0] =
        window({&out, node.operands[0]}, node.type.shape[0], add_node(out, start, {})).id;
    first = 0;
    return std::nullopt;
  });
}

}  // namespace kiln::detail::passes
