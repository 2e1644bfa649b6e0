#include "passes/simplify/empties.hpp"

#include <algorithm>

#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

/// A tensor filled with `value`, which for a complex type is the real part.
NodeId filled(Graph& out, const Type& type, Literal value) {
  NodeId element = add_constant(out, value);
  if (is_complex(type.dtype)) {
    const NodeId zero = add_constant(out, {value.dtype, 0});
    element = out.add(op::Map{ScalarOp::complex}, {type.dtype, {}}, {element, zero});
  }
  return broadcast(out, element, type.shape);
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
  if (type.count() == 0) return filled(out, type, {part, 0});

  const auto is_empty = [&](NodeId id) { return out[id].type.count() == 0; };
  if (const auto* result = node.as<op::Result>()) {
    const Node& tuple = out[node.operands[0]];
    const auto* reduce = tuple.as<op::Reduce>();
    if (reduce == nullptr || !is_empty(tuple.operands[0])) return {};
    return broadcast(out, tuple.operands[reduce->arity + result->index], type.shape);
  }
  if (std::ranges::none_of(node.operands, is_empty)) return {};
  if (const auto* reduce = node.as<op::Reduce>()) {
    return filled(out, type, identity(reduce->combiner, part));
  }
  if (is_product(node.operation)) return filled(out, type, {part, 0});
  if (node.is<op::Pad>()) return broadcast(out, node.operands[1], type.shape);
  if (node.is<op::Concatenate>()) std::erase_if(node.operands, is_empty);
  if (node.is<op::Concatenate>() && node.operands.size() > 1) return {};
  return node.operands[0];  // the one piece that is left, or the target of a scatter or an update
}

}  // namespace

Graph remove_empties(const Graph& graph) { return rewrite(graph, replace); }

}  // namespace kiln::detail::passes
