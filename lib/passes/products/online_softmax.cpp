// A softmax reads a row for its maximum, again for its sum, and once more to divide. A row that
// fits on chip comes from memory only the first time. For a longer one, the first two become one
// reduction of pairs (maximum, sum of exp(x - maximum)), in which a sum is scaled down whenever it
// meets a larger maximum (Milakov and Gimelshein, 2018).

#include "passes/products/online_softmax.hpp"

#include <map>
#include <memory>
#include <optional>

#include "ir/builder/value.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::NodeId;
using ir::op::Reduce;

ir::Region merge_of_scaled_sums(DType dtype, std::uint32_t arity) {
  auto region = std::make_shared<ir::Graph>();
  std::vector<Value> states;
  for (std::uint32_t i = 0; i < 2 * arity; ++i)
    states.push_back(add_node(*region, ir::op::Input{i}, {}, ir::Type{dtype}));
  const Value left = states[0], right = states[arity];
  // The difference of two equal infinities is not a number.
  const Value apart = select(equal(left, right), 0, left - right);
  const Value scale = map(Op::exp, -map(Op::abs, apart));
  const Value is_less = left < right;
  region->outputs = {map(Op::max, left, right).id};
  for (std::uint32_t i = 1; i < arity; ++i) {
    const Value lesser = select(is_less, states[i], states[arity + i]);
    const Value greater = select(is_less, states[arity + i], states[i]);
    region->outputs.push_back(fma(lesser, scale, greater).id);
  }
  return region;
}

const Reduce* reduction_by(ir::Combiner combiner, const ir::Node& node) {
  const auto* reduce = node.as<Reduce>();
  const bool suits = reduce != nullptr && reduce->combiner == combiner && !reduce->in_order;
  return suits && reduce->keepdims ? reduce : nullptr;
}

bool is_map_of(ScalarOp op, const ir::Node& node) {
  return node.is<ir::op::Map>() && node.as<ir::op::Map>()->op == op;
}

/// If the node is sum(exp(x - m)), and m the maximum of x over the same long rows, gives m.
std::optional<NodeId> maximum_under(const ir::Graph& graph, const ir::Node& node,
                                    std::int64_t longest_bytes) {
  const Reduce* sum = reduction_by(ir::Combiner::sum, node);
  if (sum == nullptr || !is_map_of(ScalarOp::exp, graph[node.operands[0]])) return std::nullopt;
  const ir::Node& shifted = graph[graph[node.operands[0]].operands[0]];
  if (!is_map_of(ScalarOp::sub, shifted)) return std::nullopt;
  const ir::Node& shift = graph[shifted.operands[1]];
  const Reduce* maximum = reduction_by(ir::Combiner::max, shift);
  // Across rows, a thread could be left to add up a whole one, with none of a sum's care for
  // errors.
  if (sum->axes.empty() || sum->axes.back() + 1 < std::ssize(shifted.type.shape))
    return std::nullopt;
  if (maximum == nullptr || maximum->axes != sum->axes ||
      shift.operands[0] != shifted.operands[0] ||
      shifted.type.bytes() <= longest_bytes * node.type.count()) {
    return std::nullopt;
  }
  return shifted.operands[1];
}

}  // namespace

SoftmaxSums add_softmax_sums(Value x, const Integers& axes, std::optional<Value> values,
                             bool rough) {
  ir::Graph& graph = *x.graph;
  const DType dtype = x.dtype();
  const std::uint32_t arity = values ? 3 : 2;
  Shape kept = shape_of(x);
  std::vector<Value> operands{x, {&graph, filled(graph, ir::Literal::floating(dtype, 1), kept)}};
  if (values) operands.push_back(*values);
  operands.push_back(constant(graph, ir::Literal::lowest(dtype)));
  operands.resize(std::size_t{2} * arity, x.constant(0));
  for (const std::int64_t axis : axes) kept[axis] = 1;
  const Reduce all{.combiner = ir::Combiner::custom,
                   .axes = axes,
                   .keepdims = true,
                   .arity = arity,
                   .region = merge_of_scaled_sums(dtype, arity),
                   .of_softmax = true,
                   .rough = rough};
  const Value tuple = add_node(graph, all, operands, ir::Type{dtype, kept});
  const auto part = [&](std::uint32_t i) { return add_node(ir::op::Result{i}, {tuple}); };
  return {part(0), part(1), values ? part(2) : Value()};
}

ir::Graph make_softmax_online(ir::Graph graph, const ir::Target& target) {
  if (!target.is_gpu()) return graph;
  std::map<NodeId, NodeId> maximum_of;
  std::map<NodeId, Value> sum_beside;
  for (NodeId id = 0; id < graph.size(); ++id) {
    // A row can have half of a processor's registers.
    if (const auto maximum = maximum_under(graph, graph[id], std::int64_t{2} * target.registers)) {
      maximum_of[id] = *maximum;
      sum_beside[*maximum] = {};
    }
  }
  if (maximum_of.empty()) return graph;

  NodeId next = 0;
  return rewrite(graph, [&](ir::Graph& out, ir::Node& node) -> std::optional<NodeId> {
    const NodeId id = next++;
    if (maximum_of.contains(id)) return sum_beside[maximum_of[id]].id;
    if (!sum_beside.contains(id)) return std::nullopt;

    const auto [maximum, sum, unused] =
        add_softmax_sums({&out, node.operands[0]}, node.as<Reduce>()->axes);
    // An infinite maximum makes a term, and so the sum, not a number.
    sum_beside[id] = sum + (maximum - maximum);
    return maximum.id;
  });
}

}  // namespace kiln::detail::passes
