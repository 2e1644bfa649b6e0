// Algebraic simplification. Composites and derivatives leave arithmetic that does nothing, such as
// a product with the 1 that a gradient starts from. Each node is matched against a few identities
// that hold for every value, signed zeros and NaNs included, and is replaced by its operand or
// reduced in strength. One walk is enough, since a node's operands have been simplified before it.

#include "passes/simplify/algebra.hpp"

#include <cmath>

#include "ir/builder/value.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using enum ScalarOp;

bool applies(const Node& node, ScalarOp op) {
  return node.is<op::Map>() && node.as<op::Map>()->op == op;
}

/// The `c` for which `op(x, c)` is `x` for every `x`.
std::optional<Literal> right_identity(ScalarOp op, DType dtype) {
  switch (op) {
    // Adding a positive zero would change a negative one.
    case add: return is_float(dtype) ? Literal::floating(dtype, -0.0) : Literal{dtype, 0};
    case sub:
    case bit_or:
    case bit_xor:
    case shl:
    case shr: return Literal{dtype, 0};
    case mul:
    case div: return Literal::integer(dtype, 1);
    case bit_and: return Literal::integer(dtype, -1);
    case min: return Literal::highest(dtype);
    case max: return Literal::lowest(dtype);
    default: return {};
  }
}

bool commutes(ScalarOp op) {
  return op == add || op == mul || op == min || op == max || (op >= bit_and && op <= bit_xor);
}

/// Whether every value of `from` comes back from a cast to `to`.
bool survives(DType from, DType to) {
  if (from == DType::boolean) return true;
  if (is_float(from)) return is_float(to) && size_of(to) > size_of(from);
  return is_integer(to) && size_of(to) >= size_of(from);
}

/// The node that `op` of one operand gives back unchanged.
std::optional<NodeId> undone(const Graph& graph, ScalarOp op, const Node& node) {
  const Node& inner = graph[node.operands[0]];
  const DType dtype = node.type.dtype;
  if ((op == cast || op == bitcast) && inner.type.dtype == dtype) return node.operands[0];
  if (!applies(inner, op)) return {};
  if (op == abs || (op >= floor && op <= round)) return node.operands[0];
  if (graph[inner.operands[0]].type.dtype != dtype) return {};
  if (op == neg || op == bit_not || op == bitcast) return inner.operands[0];
  if (op == cast && survives(dtype, inner.type.dtype)) return inner.operands[0];
  return {};
}

/// The operand that `op` of two operands gives back unchanged.
std::optional<NodeId> kept(const Graph& graph, ScalarOp op, const Node& node) {
  const NodeId a = node.operands[0];
  const NodeId b = node.operands[1];
  if (a == b && (op == min || op == max || op == bit_and || op == bit_or)) return a;
  const std::optional<Literal> identity = right_identity(op, node.type.dtype);
  if (!identity) return {};
  if (constant_value(graph, b) == identity) return a;
  if (commutes(op) && constant_value(graph, a) == identity) return b;
  return {};
}

/// The reciprocal of a float, if multiplying by it is the same as dividing.
std::optional<Literal> exact_reciprocal(const std::optional<Literal>& divisor) {
  if (!divisor || !is_float(divisor->dtype)) return {};
  int exponent = 0;
  if (std::abs(std::frexp(divisor->as_double(), &exponent)) != 0.5) return {};
  const Literal reciprocal = Literal::floating(divisor->dtype, 1 / divisor->as_double());
  return reciprocal.as_double() * divisor->as_double() == 1 ? std::optional(reciprocal)
                                                            : std::nullopt;
}

/// Changes the node into a cheaper one, where there is one.
void weaken(Graph& out, ScalarOp op, Node& node) {
  if (op == div) {
    const auto reciprocal = exact_reciprocal(constant_value(out, node.operands[1]));
    if (!reciprocal) return;
    const Shape shape = out[node.operands[1]].type.shape;
    node.operation = op::Map{mul};
    node.operands[1] = filled(out, *reciprocal, shape);
  } else if (op == select && applies(out[node.operands[0]], bit_not)) {
    node.operands = {out[node.operands[0]].operands[0], node.operands[2], node.operands[1]};
  }
}

std::optional<NodeId> simplify(Graph& out, Node& node) {
  if (!node.is<op::Map>()) return {};
  const ScalarOp op = node.as<op::Map>()->op;
  std::optional<NodeId> same;
  if (node.operands.size() == 1) same = undone(out, op, node);
  if (node.operands.size() == 2) same = kept(out, op, node);
  if (same) return formula::broadcast({&out, *same}, node.type.shape).id;
  weaken(out, op, node);
  return {};
}

}  // namespace

Graph simplify_algebra(const Graph& graph) { return rewrite(graph, simplify, simplify_algebra); }

}  // namespace kiln::detail::passes
