#include "passes/gradient/gradient.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes {
namespace gradient {
namespace {

using ir::NodeId;

bool can_vary(const ir::Node& node) {
  if (ir::is_tuple(node.operation)) return true;
  if (const auto* map = node.as<op::Map>(); map != nullptr && !is_smooth(map->op)) return false;
  return is_float(node.type.dtype) || is_complex(node.type.dtype);
}

void accumulate(std::optional<Value>& sum, Value part) { sum = sum ? *sum + part : part; }

/// The axes along which `narrow` is repeated to make `wide`.
Integers repeated_axes(const Shape& narrow, const Shape& wide) {
  const auto added = std::ssize(wide) - std::ssize(narrow);
  Integers axes;
  for (std::int64_t axis = 0; axis < std::ssize(wide); ++axis) {
    if (wide[axis] != (axis < added ? 1 : narrow[axis - added])) axes.push_back(axis);
  }
  return axes;
}

class Reversal {
 public:
  Reversal(ir::Graph& graph, std::span<const NodeId> arguments, bool contract)
      : graph_(graph),
        gradients_{std::vector<bool>(graph.size()), std::vector<std::optional<Value>>(graph.size()),
                   contract} {
    for (const NodeId id : arguments) gradients_.active[id] = can_vary(graph[id]);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (follows_active(graph[id]) && can_vary(graph[id])) gradients_.active[id] = true;
      if (const auto* result = graph[id].as<op::Result>()) {
        tuples_[graph[id].operands[0]].values.try_emplace(result->index, value(id));
      }
    }
  }

  void run(NodeId loss) {
    if (!gradients_.active[loss]) return;
    gradients_.sums[loss] = spread(value(loss).constant(1), shape_of(value(loss)));
    for (NodeId id = loss + 1; id-- > 0;) {
      if (!follows_active(graph_[id])) continue;
      if (ir::is_tuple(graph_[id].operation)) {
        reverse_tuple(id);
      } else if (const std::optional<Value> g = gradients_.sums[id]) {
        reverse({gradients_, value(id), *g});
      }
    }
  }

  NodeId gradient_of(NodeId id) {
    const std::optional<Value>& sum = gradients_.sums[id];
    return sum ? sum->id : zeros_like(value(id)).id;
  }

 private:
  /// The results of a tuple that are taken, and the gradients of those that have one.
  struct Tuple {
    std::map<std::uint32_t, Value> values;
    std::map<std::uint32_t, std::optional<Value>> gradients;
  };

  [[nodiscard]] Value value(NodeId id) const { return {&graph_, id}; }

  [[nodiscard]] bool follows_active(const ir::Node& node) const {
    return std::ranges::any_of(node.operands, [&](NodeId id) { return gradients_.active[id]; });
  }

  /// Rules see no empty tensor. Zeros still pass through one, since an external call behind it may
  /// be a collective, whose gradient the other processes wait for.
  void reverse(const Step& step) {
    const auto is_empty = [&](NodeId id) { return graph_[id].type.count() == 0; };
    if (step.node.is<op::Result>()) return apply_rule(step);
    const bool gives_nothing = is_empty(step.y.id);
    bool needs_rule = false;
    for (const NodeId id : step.node.operands) {
      if (!gradients_.active[id]) continue;
      if (!gives_nothing && !is_empty(id)) {
        needs_rule = true;
      } else if (!gradients_.sums[id]) {
        gradients_.sums[id] = zeros_like(value(id));
      }
    }
    if (needs_rule) apply_rule(step);
  }

  void apply_rule(const Step& step) {
    const auto apply = [&]<class Op>(const Op& operation) {
      if constexpr (std::is_same_v<Op, op::Result>) {
        accumulate(tuples_[step.node.operands[0]].gradients[operation.index], step.g);
      } else if constexpr (requires { rule(step, operation); }) {
        rule(step, operation);
      } else {
        fail("operation number {} has no gradient rule", step.node.operation.index());
      }
    };
    std::visit(apply, step.node.operation);
  }

  void reverse_tuple(NodeId id) {
    Tuple& tuple = tuples_[id];
    if (tuple.gradients.empty()) return;
    if (!ir::regions_of(graph_[id].operation).empty()) {
      fail<ValueError>(
          "grad: {} has no gradient: use built-in operations, a custom_op or kl::stop_gradient",
          graph_[id].is<op::Loop>()     ? "while_loop"
          : graph_[id].is<op::Reduce>() ? "a reduce with your own combiner"
                                        : "a scan with your own combiner");
    }
    const Step step(gradients_, value(id), tuple.gradients.begin()->second.value_or(Value{}));
    if (const auto* external = step.node.as<op::External>()) {
      reverse_external(step, *external, tuple);
    } else {
      reverse(step);
    }
  }

  static void reverse_external(const Step& step, const op::External& external, Tuple& tuple) {
    const std::size_t count = external.results.size();
    std::vector<Value> operands;
    for (std::uint32_t i = 0; i < count; ++i) {
      const bool taken = tuple.values.contains(i);
      operands.push_back(taken ? tuple.values[i] : add_node(op::Result{i}, {step.y}));
    }
    for (std::uint32_t i = 0; i < count; ++i) {
      const ir::Type& type = external.results[i];
      const Value zero = cast(integer(step.y, real_type(type.dtype), 0), type.dtype);
      operands.push_back(tuple.gradients[i].value_or(spread(zero, type.shape)));
    }
    op::ExternalGradient backward{external.name, {}, external.index};
    for (std::size_t i = 0; i < step.node.operands.size(); ++i) {
      operands.push_back(step.x(i));
      backward.results.push_back({step.x(i).dtype(), shape_of(step.x(i))});
    }
    const Value call = add_node(backward, operands);
    for (std::uint32_t i = 0; i < backward.results.size(); ++i) {
      if (step.is_active(i)) accumulate(step.sum(i), add_node(op::Result{i}, {call}));
    }
  }

  ir::Graph& graph_;
  Gradients gradients_;
  std::map<NodeId, Tuple> tuples_;
};

}  // namespace

void Step::give(std::size_t i, Value part) const {
  if (!wants(i)) return;
  const Shape shape = shape_of(x(i));
  const Integers axes = repeated_axes(shape, shape_of(part));
  if (!axes.empty()) part = summed(part, axes, gradients_.contract);
  accumulate(sum(i), reshaped(cast(part, x(i).dtype()), shape));
}

}  // namespace gradient

ir::Graph differentiate(ir::Graph graph, std::span<const ir::NodeId> arguments, bool contract) {
  gradient::Reversal reversal(graph, arguments, contract);
  reversal.run(graph.outputs.at(0));
  graph.outputs.clear();
  for (const ir::NodeId id : arguments) graph.outputs.push_back(reversal.gradient_of(id));
  return graph;
}

}  // namespace kiln::detail::passes
