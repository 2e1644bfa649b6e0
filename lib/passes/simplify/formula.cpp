#include "passes/simplify/formula.hpp"

#include "ir/typing/infer.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes::formula {

Value Value::constant(double number) const {
  const Value part{graph, add_constant(*graph, ir::Literal::floating(real_type(dtype()), number))};
  return is_complex(dtype()) ? complex(part, 0) : part;
}

Value apply(ScalarOp op, const std::vector<Value>& operands) {
  ir::Graph& graph = *operands.front().graph;
  std::vector<ir::NodeId> ids;
  ids.reserve(operands.size());
  for (const Value& operand : operands) ids.push_back(operand.id);
  return {&graph, graph.add(ir::op::Map{op}, ir::infer_type(graph, ir::op::Map{op}, ids), ids)};
}

Value convert(ScalarOp op, Value x, DType to) {
  if (x.dtype() == to) return x;
  return {x.graph, x.graph->add(ir::op::Map{op}, {to, (*x.graph)[x.id].type.shape}, {x.id})};
}

}  // namespace kiln::detail::passes::formula
