// A `For` becomes the steps of its body between a `LoopBegin` and a `LoopEnd`. The body is compiled
// as a graph of its own, in which the counter and the captured scalars are run-time scalars, and
// the states are donated inputs. Each state keeps one buffer. A new state that the body has not
// written there trades memory with it at the end of the turn, so no turn copies a state.
// Where one kernel can make several turns (loop_kernel.cpp), that is the only step.

#include "passes/buffers/for_loop.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "passes/buffers/loop_kernel.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;
using ir::LogicalBufferId;
using ir::NodeId;

constexpr std::size_t first_state = 2;

std::optional<std::uint32_t> scalar_number(const ir::Node& node) {
  if (const auto* scalar = node.as<op::Scalar>()) return scalar->index;
  if (const auto* series = node.as<op::Series>()) return series->index;
  return std::nullopt;
}

/// Replaces each buffer b of the step's action by `numbers[b]`.
void renumber_buffers(ir::Step& step, const std::vector<LogicalBufferId>& numbers) {
  const auto one = [&](LogicalBufferId& buffer) { buffer = numbers[buffer]; };
  const auto all = [&](std::vector<LogicalBufferId>& buffers) {
    std::ranges::for_each(buffers, one);
  };
  std::visit(Overloaded{[&](ir::Launch& launch) { all(launch.buffers); },
                        [&](ir::Copy& copy) {
                          one(copy.from);
                          one(copy.to);
                        },
                        [&](ir::Call& call) {
                          all(call.operands);
                          all(call.results);
                        },
                        [&](ir::LoopBegin& begin) {
                          for (ir::LoopBegin::Bound* bound : {&begin.first, &begin.last}) {
                            if (auto* buffer = std::get_if<LogicalBufferId>(bound)) one(*buffer);
                          }
                          all(begin.reports);
                          if (begin.table) one(*begin.table);
                        },
                        [&](ir::LoopExit& exit) { one(exit.condition); },
                        [&](ir::LoopEnd& end) {
                          for (auto& [a, b] : end.swaps) {
                            one(a);
                            one(b);
                          }
                          all(end.live);
                        }},
             step.action);
}

class LoopAssembler {
 public:
  LoopAssembler(const ir::Graph& graph, const Cluster& cluster, const LoopCompiler& compiler,
                BufferAssignment& assignment)
      : graph_(graph),
        results_(cluster.outputs),
        node_(graph[cluster.members[0]]),
        loop_(*node_.as<op::For>()),
        compiler_(compiler),
        assignment_(assignment) {}

  /// Gives the buffers of the last states.
  std::vector<LogicalBufferId> add() {
    for (std::size_t i = 0; i < loop_.results.size(); ++i) states_.push_back(initial_state(i));
    ir::LoopBegin begin{bound(0), bound(1), compiler_.counter};
    for (const NodeId operand : node_.operands) {
      if (const auto* series = graph_[operand].as<op::Series>())
        begin.series.push_back(series->index);
    }
    if (loop_.until.graph) {
      const LogicalBufferId ends =
          splice(compile(*loop_.until.graph, false).program, false, begin)[0];
      turn_.push_back({ir::LoopExit{ends}});
    }
    Compilation body = compile(*loop_.body.graph, true);
    std::optional<LoopKernel> kernel;
    if (compiler_.target != nullptr && !loop_.until.graph)
      kernel = loop_kernel_for({body, begin.counter, begin.series}, *compiler_.target,
                               compiler_.schedules);
    ir::LoopEnd end{swaps_for(kernel ? splice(std::move(*kernel), body.program, begin)
                                     : splice(std::move(body.program), true, begin))};
    end.live.assign(live_.begin(), live_.end());

    assignment_.add_step(std::move(begin));
    for (ir::Step& step : turn_) assignment_.add_step(std::move(step.action));
    assignment_.add_step(std::move(end));
    return states_;
  }

 private:
  ir::LoopBegin::Bound bound(std::size_t operand) {
    if (takes_as_scalar(graph_, node_, operand))
      return ir::ScalarArgument{scalar_number(graph_[node_.operands[operand]]).value()};
    return assignment_.of(node_.operands[operand]);
  }

  LogicalBufferId initial_state(std::size_t i) {
    const std::int64_t bytes = loop_.results[i].bytes();
    if (bytes == 0) return assignment_.temporary(0);
    const NodeId source = storage_of(graph_, node_.operands[first_state + i]);
    const auto uses = std::ranges::count(node_.operands, source,
                                         [&](NodeId id) { return storage_of(graph_, id); });
    const bool is_own = uses == 1 && assignment_.is_spent(source);
    const LogicalBufferId state = is_own ? assignment_.take(source) : assignment_.temporary(bytes);
    if (!is_own) assignment_.add_step(ir::Copy{assignment_.of(source), state});
    live_.insert(state);
    return state;
  }

  /// The number of the scalar that an input of the subgraphs is, if it is one.
  [[nodiscard]] std::optional<std::uint32_t> scalar_for(std::uint32_t input) const {
    if (input == 0) return compiler_.counter;
    if (!takes_as_scalar(graph_, node_, input + 1)) return std::nullopt;
    return scalar_number(graph_[node_.operands[input + 1]]);
  }

  [[nodiscard]] bool is_state(std::uint32_t input) const {
    return input > 0 && input <= states_.size();
  }

  [[nodiscard]] ir::Graph with_scalars(const ir::Graph& subgraph) const {
    std::map<std::pair<bool, std::uint32_t>, NodeId> arguments;
    ir::Graph graph =
        rewrite(subgraph, [&](ir::Graph& out, ir::Node& node) -> std::optional<NodeId> {
          if (!node.is<op::Input>()) return std::nullopt;
          const std::uint32_t input = node.as<op::Input>()->index;
          const std::optional<std::uint32_t> scalar = scalar_for(input);
          const auto [known, added] =
              arguments.try_emplace({scalar.has_value(), scalar.value_or(input)}, out.size());
          if (!added) return known->second;
          const auto* source =
              graph_[storage_of(graph_, node_.operands[input + 1])].as<op::Input>();
          node.operation =
              op::Input{input, is_state(input) || source == nullptr || source->aligned};
          if (scalar) node.operation = op::Scalar{*scalar, {node.type.dtype, 0}};
          return std::nullopt;
        });
    for (ir::DynamicExtent& extent : graph.extents) extent.index = scalar_for(extent.index).value();
    return graph;
  }

  /// The results that follow from any of these states.
  [[nodiscard]] std::vector<NodeId> results_after(const std::vector<std::uint32_t>& states) const {
    std::vector<NodeId> found = results_;
    std::erase_if(found, [&](NodeId id) {
      const std::vector<bool> behind =
          ir::operands_behind(loop_, node_.operands.size(), graph_[id].as<op::Result>()->index);
      return std::ranges::none_of(states, [&](std::uint32_t k) { return behind[first_state + k]; });
    });
    return found;
  }

  LogicalBufferId place(const ir::LogicalBuffer& buffer) {
    if (buffer.contents) return assignment_.table(buffer.contents);
    // The buffer serves every turn, so it has the size of its extents' bounds.
    if (!buffer.input) return assignment_.temporary(buffer.bytes, buffer.zeroed);
    if (is_state(*buffer.input)) return states_[*buffer.input - 1];
    return *live_.insert(assignment_.of(node_.operands[*buffer.input + 1])).first;
  }

  [[nodiscard]] Compilation compile(const ir::Graph& subgraph, bool overwrite) const {
    return compiler_.compile(with_scalars(subgraph), std::vector(1 + states_.size(), overwrite));
  }

  /// `buffer` is where the check of a subgraph's program reports to.
  void add_check(ir::IndexCheck check, LogicalBufferId buffer, bool is_of_body,
                 ir::LoopBegin& begin) {
    check.buffer = buffer;
    begin.reports.push_back(buffer);
    std::vector<NodeId> failed = is_of_body ? results_after(check.outputs) : results_;
    assignment_.add_check(std::move(failed), std::move(check));
  }

  /// Makes a kernel for several turns the only step, and gives the buffers of the new states.
  std::vector<LogicalBufferId> splice(LoopKernel kernel, const ir::Program& body,
                                      ir::LoopBegin& begin) {
    begin.stride = kernel.turns;
    std::vector<LogicalBufferId> outputs = states_;
    std::map<LogicalBufferId, LogicalBufferId> placed;
    for (LogicalBufferId& id : kernel.launch.buffers) {
      const auto [role, own] = kernel.arguments[id];
      if (!own) {
        begin.table = id = assignment_.temporary(kernel.turns * std::ssize(begin.series) * 8);
        continue;
      }
      const ir::LogicalBuffer& buffer = body.buffers[*own];
      if (!placed.contains(*own)) placed[*own] = place(buffer);
      id = placed[*own];
      if (role == Buffer::Role::output && !kernel.is_in_place)
        id = outputs[buffer.input.value() - 1] = assignment_.temporary(buffer.bytes);
    }
    for (const ir::IndexCheck& check : body.checks)
      add_check(check, placed.at(check.buffer), true, begin);
    turn_.push_back({std::move(kernel.launch)});
    return outputs;
  }

  /// Appends a subgraph's steps to the turn, and gives the buffers of its outputs. One that may
  /// `overwrite` the states gives a different buffer for each, which it may overwrite too.
  std::vector<LogicalBufferId> splice(ir::Program part, bool overwrite, ir::LoopBegin& begin) {
    std::vector<LogicalBufferId> placed;
    placed.reserve(part.buffers.size());
    for (const ir::LogicalBuffer& buffer : part.buffers) placed.push_back(place(buffer));
    for (ir::Step& step : part.steps) {
      renumber_buffers(step, placed);
      turn_.push_back(std::move(step));
    }
    for (const ir::IndexCheck& check : part.checks)
      add_check(check, placed[check.buffer], overwrite, begin);

    std::vector<LogicalBufferId> outputs;
    for (const LogicalBufferId id : part.outputs) {
      const ir::LogicalBuffer& buffer = part.buffers[id];
      const bool is_borrowed = buffer.contents || (buffer.input && !is_state(*buffer.input));
      const bool is_taken = is_borrowed || std::ranges::count(outputs, placed[id]) > 0;
      outputs.push_back(placed[id]);
      if (!overwrite || !is_taken || buffer.bytes == 0) continue;
      outputs.back() = assignment_.temporary(buffer.bytes);
      turn_.push_back({ir::Copy{placed[id], outputs.back()}});
    }
    return outputs;
  }

  /// The exchanges that move each output to its state's buffer: a parallel move.
  [[nodiscard]] std::vector<std::pair<LogicalBufferId, LogicalBufferId>> swaps_for(
      std::vector<LogicalBufferId> outputs) const {
    std::vector<std::pair<LogicalBufferId, LogicalBufferId>> swaps;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const LogicalBufferId from = outputs[i];
      if (from == states_[i] || loop_.results[i].count() == 0) continue;
      swaps.emplace_back(states_[i], from);
      std::ranges::replace(outputs, states_[i], from);
    }
    return swaps;
  }

  const ir::Graph& graph_;
  const std::vector<NodeId>& results_;
  const ir::Node& node_;
  const op::For& loop_;
  const LoopCompiler& compiler_;
  BufferAssignment& assignment_;
  std::vector<LogicalBufferId> states_;
  std::set<LogicalBufferId> live_;
  std::vector<ir::Step> turn_;
};

}  // namespace

void add_loop(const ir::Graph& graph, const Cluster& cluster, const LoopCompiler& compiler,
              BufferAssignment& assignment) {
  const std::vector<LogicalBufferId> states =
      LoopAssembler(graph, cluster, compiler, assignment).add();
  std::map<std::uint32_t, NodeId> first_results;
  for (const NodeId output : cluster.outputs) {
    const std::uint32_t index = graph[output].as<op::Result>()->index;
    const auto [first, added] = first_results.try_emplace(index, output);
    added ? assignment.give(states[index], output) : assignment.share(first->second, output);
  }
}

std::uint32_t scalar_count(const ir::Graph& graph) {
  std::uint32_t count = 0;
  for (const ir::Node& node : graph.nodes) {
    if (const auto number = scalar_number(node)) count = std::max(count, *number + 1);
  }
  for (const ir::DynamicExtent& extent : graph.extents) count = std::max(count, extent.index + 1);
  return count;
}

}  // namespace kiln::detail::passes
