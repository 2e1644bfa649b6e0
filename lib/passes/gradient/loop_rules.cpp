// The pullbacks of operations that hold a function: `For` and `Checkpoint`.
//
// A loop's pullback is a loop over the turns in reverse, which carries the cotangents of the states
// and sums those of the captures. Its body needs values of the same turn of the forward loop, the
// residuals. A copy of the forward loop writes each into a row of a stack:
//
//   for i in [a, b): x = f(x)    for i in [a, b): stack[i - a] = residual(x); x = f(x)
//                                for i from b - 1 down to a: g = pullback(stack[i - a], g)
//
// If the number of turns is known only at run time, no stack can be made. Each backward turn then
// runs the forward loop again up to its own turn.

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/builder/subgraphs.hpp"
#include "ir/support.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using ir::NodeId;

std::vector<NodeId> first_nodes(NodeId count) {
  std::vector<NodeId> nodes(count);
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

/// Input 0 of a body is the counter, the states follow, and input j is operand j + 1 of the loop.
class LoopReversal {
 public:
  LoopReversal(const Step& step, const op::For& loop, Given given)
      : step_(step),
        body_(*loop.body.graph),
        given_(given),
        bounds_{step.x(0), step.x(1), loop.turns},
        operands_(operands_of(*step.y.graph, step.node, 1)),
        states_(loop.results.size()) {}

  void run() {
    find_pullback();
    if (carried_.empty()) return;
    Values initial;
    for (const Carried& each : carried_) {
      const Value zeros = zeros_like(operands_[each.input]);
      initial.push_back(is_state(each.input) ? given_[each.input - 1].value_or(zeros) : zeros);
    }
    const Values sums = bounds_.turns == 0 ? initial : add_backward_loop(initial);
    for (std::size_t i = 0; i < sums.size(); ++i) step_.give(carried_[i].input + 1, sums[i]);
  }

 private:
  /// A cotangent that the backward loop carries: the nodes of `turn_` before and after one turn.
  struct Carried {
    std::size_t input;
    NodeId before, after;
  };

  [[nodiscard]] bool is_state(std::size_t input) const { return input >= 1 && input <= states_; }
  [[nodiscard]] std::span<const Value> states_of(const Values& inputs) const {
    return std::span(inputs).subspan(1, states_);
  }
  [[nodiscard]] std::span<const Value> captures_of(const Values& inputs) const {
    return std::span(inputs).subspan(1 + states_, operands_.size() - 1 - states_);
  }

  /// Makes `turn_`. A state's cotangent is carried if it is given, or if another's reaches it.
  void find_pullback() {
    std::vector<bool> active(operands_.size());
    for (std::size_t j = 1; j < active.size(); ++j) active[j] = step_.is_active(j + 1);
    active = carried_marks(body_, 1, active, can_vary);
    std::vector<NodeId> arguments;  // the inputs are the first nodes of `turn_`
    std::set<std::size_t> carried;
    for (NodeId j = 1; j < active.size(); ++j) {
      if (!active[j]) continue;
      arguments.push_back(j);
      if (!is_state(j) || given_[j - 1]) carried.insert(j);
    }
    while (pull_turn_back(arguments, carried)) {
    }
  }

  /// Says whether that has added to the `carried` inputs.
  bool pull_turn_back(const std::vector<NodeId>& arguments, std::set<std::size_t>& carried) {
    turn_ = {};
    const Values inputs = add_inputs(turn_, operands_);
    for (const Value next : inlined(turn_, body_, inputs)) turn_.outputs.push_back(next.id);
    forward_size_ = turn_.size();
    // A capture's sum so far is a seed, so that the rules of slices add to it in place.
    std::vector<Seed> seeds;
    carried_.clear();
    for (const std::size_t j : carried) {
      const Value before = add_inputs(turn_, {&inputs[j], 1})[0];
      seeds.push_back({is_state(j) ? turn_.outputs[j - 1] : inputs[j].id, before});
      carried_.push_back({j, before.id, 0});
    }
    const std::vector sums =
        pull_back(turn_, first_nodes(forward_size_), arguments, seeds, step_.contract());
    auto entry = carried_.begin();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (sums[i]) carried.insert(arguments[i]);
      if (entry == carried_.end() || entry->input != arguments[i]) continue;
      (entry++)->after = (sums[i] ? *sums[i] : zeros_like(inputs[arguments[i]])).id;
    }
    return carried.size() > carried_.size();
  }

  /// The forward values that the pullback reads and that depend on a state which changes. One is
  /// computed again from its operands if that is cheap, and keeping those takes no more memory.
  [[nodiscard]] std::set<NodeId> choose_residuals() const {
    std::vector<bool> changes(operands_.size() + carried_.size());
    for (NodeId j = 1; j <= states_; ++j) changes[j] = turn_.outputs[j - 1] != j;
    const std::vector<bool> varies =
        reached_nodes(turn_, changes, [](const ir::Node&) { return true; });

    std::vector<bool> read(turn_.size());
    for (const Carried& each : carried_) read[each.after] = true;
    std::set<NodeId> residuals;
    for (NodeId id = turn_.size(); id-- > 0;) {
      if (!read[id] || (id < forward_size_ && !varies[id])) continue;
      const ir::Node& node = turn_[id];
      if (id < forward_size_ && !ir::is_tuple(node.operation)) {
        std::int64_t bytes = 0;
        for (const NodeId operand : std::set(node.operands.begin(), node.operands.end())) {
          if (varies[operand] && !read[operand]) bytes += turn_[operand].type.bytes();
        }
        const bool is_cheap =
            !node.is<op::Input>() && !node.is<op::Result>() && !ir::is_product(node.operation);
        if (!is_cheap || bytes > node.type.bytes()) residuals.insert(id);
      }
      if (residuals.contains(id)) continue;
      for (const NodeId operand : node.operands) read[operand] = true;
    }
    return residuals;
  }

  [[nodiscard]] static std::map<NodeId, Value> bind_inputs(const Values& inputs) {
    std::map<NodeId, Value> bound;
    for (NodeId j = 0; j < inputs.size(); ++j) bound[j] = inputs[j];
    return bound;
  }

  /// A stack for each residual.
  [[nodiscard]] Values add_forward_loop(const std::set<NodeId>& residuals) const {
    if (residuals.empty()) return {};
    Values stacks;
    std::vector<NodeId> wanted = turn_.outputs;
    for (const NodeId id : residuals) {
      stacks.push_back(empty_stack(bounds_.first, bounds_.turns, turn_[id].type));
      wanted.push_back(id);
    }
    const auto body = [&](ir::Graph& graph, const Values& all) {
      Values inputs = all;
      inputs.pop_back();
      inputs.erase(inputs.begin() + 1 + std::ssize(turn_.outputs),
                   inputs.begin() + 1 + std::ssize(wanted));
      Values next = copy_nodes(graph, turn_, bind_inputs(inputs), wanted);
      const Value row = all[0] - all.back();
      for (std::size_t k = states_; k < next.size(); ++k)
        next[k] = with_row(all[1 + k], row, next[k]);
      return next;
    };
    const Values results = add_loop(bounds_, joined({states_of(operands_), stacks}),
                                    joined({captures_of(operands_), {&bounds_.first, 1}}), body);
    return {results.begin() + std::ssize(turn_.outputs), results.end()};
  }

  [[nodiscard]] Values add_backward_loop(const Values& initial) const {
    const bool has_stacks = bounds_.turns > 0;
    const std::set<NodeId> residuals = has_stacks ? choose_residuals() : std::set<NodeId>();
    const Values stacks = add_forward_loop(residuals);
    // Its inputs are (counter, cotangents..., first, the loop's own operands from `last` on,
    // stacks...).
    const auto body = [&](ir::Graph& graph, const Values& all) {
      auto next = all.begin() + 1 + std::ssize(carried_);
      const Value first = *next++;
      Values inputs(next, next + std::ssize(operands_));
      next += std::ssize(operands_);
      const Value row = inputs[0] - 1 - all[0];
      inputs[0] = first + row;
      if (!has_stacks) rerun(first, inputs);
      std::map<NodeId, Value> bound = bind_inputs(inputs);
      for (const NodeId id : residuals) bound[id] = row_at(*next++, row);
      std::vector<NodeId> wanted;
      for (const Carried& each : carried_) {
        bound[each.before] = all[1 + wanted.size()];
        wanted.push_back(each.after);
      }
      return copy_nodes(graph, turn_, bound, wanted);
    };
    return add_loop(bounds_, initial, joined({{&bounds_.first, 1}, operands_, stacks}), body);
  }

  /// Replaces the initial states among a body's inputs with those at the start of its turn.
  void rerun(Value first, Values& inputs) const {
    const Values states =
        add_loop({first, inputs[0]}, joined({states_of(inputs)}), joined({captures_of(inputs)}),
                 [&](ir::Graph& graph, const Values& own) { return inlined(graph, body_, own); });
    std::ranges::copy(states, inputs.begin() + 1);
  }

  const Step& step_;
  const ir::Graph& body_;
  Given given_;
  Bounds bounds_;
  Values operands_;  ///< one for each input of the body, with `last` for the counter
  std::size_t states_;

  ir::Graph turn_;  ///< the body's inputs, its other nodes, and then its pullback
  NodeId forward_size_ = 0;
  std::vector<Carried> carried_;
};

}  // namespace

void rule(const Step& step, const op::For& loop, Given cotangents) {
  if (loop.until.graph) {
    fail<ValueError>(
        "grad: a fori_loop with `until` has no gradient: leave that out, or use kl::jvp or "
        "kl::stop_gradient");
  }
  LoopReversal(step, loop, cotangents).run();
}

// The pullback is a checkpoint too, which holds the body once more.
void rule(const Step& step, const op::Checkpoint& checkpoint, Given cotangents) {
  const std::size_t count = step.node.operands.size();
  Values operands = operands_of(*step.y.graph, step.node);
  std::vector<NodeId> arguments;
  for (NodeId i = 0; i < count; ++i) {
    if (step.is_active(i)) arguments.push_back(i);
  }
  for (const std::optional<Value>& g : cotangents) {
    if (g) operands.push_back(*g);
  }
  std::vector<NodeId> reached;
  const Values parts = add_checkpoint(operands, [&](ir::Graph& graph, const Values& inputs) {
    const Values outputs = inlined(graph, *checkpoint.body.graph, inputs);
    std::vector<Seed> seeds;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (cotangents[k]) seeds.push_back({outputs[k].id, inputs[count + seeds.size()]});
    }
    const std::vector sums =
        pull_back(graph, first_nodes(graph.size()), arguments, seeds, step.contract());
    Values found;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if (!sums[i]) continue;
      found.push_back(*sums[i]);
      reached.push_back(arguments[i]);
    }
    return found;
  });
  for (std::size_t i = 0; i < parts.size(); ++i) step.give(reached[i], parts[i]);
}

}  // namespace kiln::detail::passes::gradient
