// Constant folding. A kernel need not compute what is known when it is planned, and later passes
// can match only on a constant that they can see. An element-wise operation or a view whose
// operands are all uniform constants is evaluated by the interpreter, and becomes one broadcast
// constant.

#include "passes/simplify/fold.hpp"

#include <cmath>

#include "ir/interpret/scalar.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

/// The value of every element of the node, if that is known.
std::optional<Literal> folded(const Graph& graph, const Node& node) {
  const auto* map = node.as<op::Map>();
  if ((map == nullptr && !is_view(node.operation)) || is_complex(node.type.dtype)) return {};
  if (node.is<op::DynamicSlice>()) return {};  // its starts may have to be checked
  std::vector<Literal> values;
  for (const NodeId operand : node.operands) {
    const std::optional<Literal> value = constant_value(graph, operand);
    if (!value) return {};
    values.push_back(*value);
  }
  const Literal first = values.front();
  const Literal last = values.back();  // of a padding, the fill
  if (map == nullptr) return first == last ? std::optional(first) : std::nullopt;

  if (!is_exactly_rounded(map->op, first.dtype)) return {};
  const bool chooses = map->op == ScalarOp::min || map->op == ScalarOp::max;
  if (chooses && first != last && first.as_double() == 0 && last.as_double() == 0) return {};
  const Literal result = evaluate(map->op, node.type.dtype, values);
  // Devices differ in the sign and payload of the NaN that they make.
  return std::isnan(result.as_double()) ? std::nullopt : std::optional(result);
}

std::optional<NodeId> fold(Graph& out, const Node& node) {
  if (node.is<op::Broadcast>() && out[node.operands[0]].is<op::Constant>()) return {};
  const std::optional<Literal> value = folded(out, node);
  if (!value) return {};
  return filled(out, *value, node.type.shape);
}

}  // namespace

Graph fold_constants(const Graph& graph) { return rewrite(graph, fold, fold_constants); }

}  // namespace kiln::detail::passes
