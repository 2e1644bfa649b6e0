// Reverse mode. The gradient of one loss for many arguments costs a single walk of the graph if the
// chain rule is applied from the loss backwards. A forward walk first finds the active nodes, which
// vary with an argument. They are then visited in reverse order, so each has its whole cotangent by
// the time that its rule hands it on to its operands.

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/builder/composites.hpp"
#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "passes/gradient/gradient.hpp"
#include "passes/gradient/rules.hpp"
#include "passes/verify/graphs.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace gradient {
namespace {

using ir::NodeId;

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
  Reversal(ir::Graph& graph, Cotangents& cotangents) : graph_(graph), cotangents_(cotangents) {}

  void find_active(std::span<const NodeId> nodes) {
    for (const NodeId id : nodes) {
      if (follows_active(graph_[id]) && can_vary(graph_[id])) cotangents_.active.insert(id);
      if (const auto* result = graph_[id].as<op::Result>()) {
        tuples_[graph_[id].operands[0]].values.try_emplace(result->index, value(id));
      }
    }
  }

  void run(std::span<const NodeId> nodes) {
    for (const NodeId id : std::views::reverse(nodes)) {
      if (!follows_active(graph_[id])) continue;
      if (ir::is_tuple(graph_[id].operation)) {
        reverse_tuple(id);
      } else if (const std::optional<Value> g = cotangents_.sums[id]) {
        reverse({cotangents_, value(id), *g});
      }
    }
  }

 private:
  /// The results of a tuple that are taken, and the cotangents of those that have one.
  struct Tuple {
    std::map<std::uint32_t, Value> values;
    std::map<std::uint32_t, std::optional<Value>> cotangents;
  };

  [[nodiscard]] Value value(NodeId id) const { return {&graph_, id}; }

  [[nodiscard]] bool follows_active(const ir::Node& node) const {
    return std::ranges::any_of(node.operands,
                               [&](NodeId id) { return cotangents_.active.contains(id); });
  }

  /// Rules see no empty tensor. Zeros still pass through one, since a `LinearCall` behind it may be
  /// a collective, whose transpose the other processes wait for.
  void reverse(const Step& step) {
    if (const auto* result = step.node.as<op::Result>()) {
      return accumulate(tuples_[step.node.operands[0]].cotangents[result->index], step.g);
    }
    if (const auto* call = step.node.as<op::LinearCall>()) {
      const op::LinearCall transpose{call->index, !call->transposed};
      return accumulate(step.sum(0), add_node(transpose, {step.g}, graph_[step.x().id].type));
    }
    const bool gives_nothing = step.node.type.count() == 0;
    bool needs_rule = false;
    for (std::size_t i = 0; i < step.node.operands.size(); ++i) {
      if (step.wants(i) && !gives_nothing) {
        needs_rule = true;
      } else if (step.is_active(i) && !step.sum(i)) {
        step.sum(i) = zeros_like(step.x(i));
      }
    }
    if (needs_rule) apply_rule(step);
  }

  /// The cotangents of a tuple's results.
  Tangents given_to(const Step& step) {
    Tangents given(ir::result_count(step.node));
    for (const auto& [index, g] : tuples_[step.y.id].cotangents) given[index] = g;
    return given;
  }

  void apply_rule(const Step& step) {
    const auto apply = [&](const auto& operation) {
      if constexpr (requires { rule(step, operation); }) {
        rule(step, operation);
      } else {
        fail("`{}` has no gradient rule", ir::name_of(step.node.operation));
      }
    };
    std::visit(apply, step.node.operation);
  }

  void reverse_tuple(NodeId id) {
    Tuple& tuple = tuples_[id];
    if (tuple.cotangents.empty()) return;
    if (!ir::regions_of(graph_[id].operation).empty()) {
      fail<ValueError>(
          "grad: {} has no gradient: use built-in operations, a custom_op or kl::stop_gradient",
          graph_[id].is<op::Loop>()     ? "while_loop"
          : graph_[id].is<op::Reduce>() ? "a reduce with your own combiner"
                                        : "a scan with your own combiner");
    }
    const Step step(cotangents_, value(id), tuple.cotangents.begin()->second.value_or(Value{}));
    if (const auto* external = step.node.as<op::External>()) {
      reverse_external(step, *external, tuple);
    } else if (const auto* loop = step.node.as<op::For>()) {
      rule(step, *loop, given_to(step));
    } else if (const auto* checkpoint = step.node.as<op::Checkpoint>()) {
      rule(step, *checkpoint, given_to(step));
    } else if (const auto* linalg = step.node.as<op::Linalg>()) {
      if (step.node.type.count() > 0) rule(step, *linalg, given_to(step));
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
      operands.push_back(tuple.cotangents[i].value_or(zeros_like(operands[i])));
    }
    op::ExternalGradient gradient{external.name, {}, external.serial};
    for (std::size_t i = 0; i < step.node.operands.size(); ++i) {
      operands.push_back(step.x(i));
      gradient.results.push_back({step.x(i).dtype(), shape_of(step.x(i))});
    }
    const Value call = add_node(gradient, operands);
    for (std::uint32_t i = 0; i < gradient.results.size(); ++i) {
      if (step.is_active(i)) accumulate(step.sum(i), add_node(op::Result{i}, {call}));
    }
  }

  ir::Graph& graph_;
  Cotangents& cotangents_;
  std::map<NodeId, Tuple> tuples_;
};

}  // namespace

bool can_vary(const ir::Node& node) {
  if (ir::is_tuple(node.operation)) return true;
  const auto* composite = node.as<op::Composite>();
  if (composite != nullptr && composite->kind == ir::CompositeKind::stop_gradient) return false;
  if (const auto* map = node.as<op::Map>(); map != nullptr && !is_smooth(map->op)) return false;
  return is_float(node.type.dtype) || is_complex(node.type.dtype);
}

void Step::give(std::size_t i, Value part) const {
  if (!wants(i)) return;
  const Shape shape = shape_of(x(i));
  const Integers axes = repeated_axes(shape, shape_of(part));
  if (!axes.empty()) part = summed(part, axes, contract());
  accumulate(sum(i), reshaped(cast(part, x(i).dtype()), shape));
}

std::vector<std::optional<Value>> pull_back(ir::Graph& graph, std::span<const NodeId> nodes,
                                            std::span<const NodeId> arguments,
                                            std::span<const Seed> seeds, bool contract) {
  Cotangents cotangents{.contract = contract};
  for (const NodeId id : arguments) {
    if (can_vary(graph[id])) cotangents.active.insert(id);
  }
  Reversal reversal(graph, cotangents);
  reversal.find_active(nodes);
  for (const auto& [id, cotangent] : seeds) {
    if (cotangents.active.contains(id)) accumulate(cotangents.sums[id], cotangent);
  }
  reversal.run(nodes);
  std::vector<std::optional<Value>> sums;
  sums.reserve(arguments.size());
  for (const NodeId id : arguments) sums.push_back(cotangents.sums[id]);
  return sums;
}

}  // namespace gradient

ir::Graph differentiate(ir::Graph graph, std::span<const ir::NodeId> arguments, bool contract) {
  const ir::formula::Value loss{&graph, graph.outputs.at(0)};
  const ir::NodeId ones = broadcast(loss.constant(1), shape_of(loss)).id;
  graph.outputs.resize(1);
  return differentiate_reverse(std::move(graph), arguments, {&ones, 1}, contract);
}

ir::Graph differentiate_reverse(ir::Graph graph, std::span<const ir::NodeId> arguments,
                                std::span<const ir::NodeId> cotangents, bool contract) {
  using namespace gradient;
  const ir::Graph given = verifying() ? graph : ir::Graph();
  std::vector<ir::NodeId> nodes(graph.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::vector<Seed> seeds;
  for (const ir::NodeId id : cotangents)
    seeds.push_back({graph.outputs[seeds.size()], {&graph, id}});
  const std::vector gradients = pull_back(graph, nodes, arguments, seeds, contract);
  graph.outputs.clear();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::optional<Value>& found = gradients[i];
    graph.outputs.push_back((found ? *found : zeros_like({&graph, arguments[i]})).id);
  }
  verify_after("gradient", [&] { verify_gradient(given, arguments, graph); });
  return graph;
}

}  // namespace kiln::detail::passes
