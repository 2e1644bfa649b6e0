#include "runtime/evaluate/loop_report.hpp"

#include <algorithm>
#include <map>

#include "ir/support.hpp"
#include "passes/compile.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/vendor/choose.hpp"

namespace kiln::detail::runtime {
namespace {

/// A graph of the loop alone, on stored tensors.
ir::Graph graph_of_loop(const Turns& turns, const LoopBody& body) {
  std::map<std::uint32_t, ir::Type> inputs;
  for (const ir::Node& node : body.graph->nodes) {
    if (const auto* input = node.as<ir::op::Input>()) inputs[input->index] = node.type;
  }
  ir::Graph graph;
  std::uint32_t tensors = 0;
  std::uint32_t scalars = 0;
  const auto scalar = [&](DType dtype) {
    return graph.add(ir::op::Scalar{scalars++, {dtype, 0}}, {dtype, {}});
  };
  ir::op::For loop{.body = {body.graph}, .turns = turns.count};
  std::vector operands{scalar(DType::i64), scalar(DType::i64)};
  const std::size_t values = turns.states.size() + body.captures.size();
  for (std::uint32_t i = 1; i <= values + body.scalars.size() + body.variables.size(); ++i) {
    const ir::Type type = inputs.contains(i) ? inputs[i] : ir::Type{DType::i64, {}};
    operands.push_back(i <= values ? graph.add(ir::op::Input{tensors++}, type)
                                   : scalar(type.dtype));
    if (i <= turns.states.size()) loop.results.push_back(type);
  }
  const ir::NodeId tuple = graph.add(loop, loop.results[0], std::move(operands));
  for (std::uint32_t i = 0; i < loop.results.size(); ++i)
    graph.outputs.push_back(graph.add(ir::op::Result{i}, loop.results[i], {tuple}));
  return graph;
}

}  // namespace

std::string how_it_runs(const Turns& turns, const LoopBody& body, DeviceState& device) {
  const ir::Program program = passes::compile(graph_of_loop(turns, body), device.info.target,
                                              {.donated = std::vector(turns.states.size(), true),
                                               .libraries = vendor::libraries_of(device)});
  const auto begins = [](const ir::Step& it) {
    return std::holds_alternative<ir::LoopBegin>(it.action);
  };
  const auto begin = std::ranges::find_if(program.steps, begins);
  if (std::get<ir::LoopBegin>(begin->action).stride > 1)
    return "one kernel, " + std::get<ir::Launch>(std::next(begin)->action).schedule;
  const auto steps = program.steps.end() - begin - 2;
  return fmt::format("{} step{} for each turn", steps, steps == 1 ? "" : "s");
}

}  // namespace kiln::detail::runtime
