// Removal of empty tensors. An extent of zero would be a special case in every index range,
// schedule and launch. So each operation that reads an empty tensor is replaced by what it must
// give: a reduction by its identity, a padding by its fill, and an update by its target.

#include "passes/simplify/empties.hpp"

#include <algorithm>

#include "ir/builder/value.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

/// A tensor filled with `value`, which for a complex type is the real part.
NodeId uniform(Graph& out, const Type& type, Literal value) {
  const formula::Value part = formula::constant(out, value);
  return broadcast(is_complex(type.dtype) ? complex(part, 0) : part, type.shape).id;
}

Literal identity(Combiner combiner, DType dtype) {
  if (combiner == Combiner::min) return Literal::highest(dtype);
  if (combiner == Combiner::max) return Literal::lowest(dtype);
  return Literal::integer(dtype, combiner == Combiner::prod ? 1 : 0);
}

// A tuple is left as it is, and dies once each of its results has been replaced.
std::optional<NodeId> replace(Graph& out, Node& node) {
  if (is_tuple(node.operation)) return {};
  const Type& type = node.type;
  const DType part = real_type(type.dtype);
  if (type.count() == 0) return uniform(out, type, {part, 0});

  const auto is_empty = [&](NodeId id) { return out[id].type.count() == 0; };
  const auto spread = [&](NodeId id) { return formula::broadcast({&out, id}, type.shape).id; };
  if (const auto* result = node.as<op::Result>()) {
    const Node& tuple = out[node.operands[0]];
    const auto* reduce = tuple.as<op::Reduce>();
    if (reduce == nullptr || !is_empty(tuple.operands[0])) return {};
    return spread(tuple.operands[reduce->arity + result->index]);
  }
  if (std::ranges::none_of(node.operands, is_empty)) return {};
  if (const auto* reduce = node.as<op::Reduce>()) {
    return uniform(out, type, identity(reduce->combiner, part));
  }
  if (is_product(node.operation)) return uniform(out, type, {part, 0});
  if (node.is<op::Pad>()) return spread(node.operands[1]);
  if (node.is<op::Concatenate>()) std::erase_if(node.operands, is_empty);
  if (node.is<op::Concatenate>() && node.operands.size() > 1) return {};
  return node.operands[0];  // the one piece that is left, or the target of a scatter or an update
}

}  // namespace

Graph remove_empties(const Graph& graph) { return rewrite(graph, replace); }

}  // namespace kiln::detail::passes
