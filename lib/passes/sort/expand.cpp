// A sort goes through fusion and buffer assignment as a call with two results. Only then is it
// known whether its values, its indices or both are read. This pass writes a small program for just
// those, and splices it in the place of the call, with its scratch buffers renumbered.

#include "passes/sort/expand.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "ir/support.hpp"
#include "passes/sort/sort.hpp"

namespace kiln::detail::passes {
namespace {

const ir::Call* as_sort(const ir::Step& step) {
  const auto* call = std::get_if<ir::Call>(&step.action);
  return call != nullptr && std::holds_alternative<ir::op::Sort>(call->operation) ? call : nullptr;
}

/// By buffer, whether it is an output or a step takes it.
std::vector<bool> used_buffers(const ir::Program& program) {
  std::vector<bool> used(program.buffers.size());
  const auto use = [&](const std::vector<ir::LogicalBufferId>& buffers) {
    for (const ir::LogicalBufferId buffer : buffers) used[buffer] = true;
  };
  use(program.outputs);
  for (const ir::Step& step : program.steps) {
    std::visit(Overloaded{[&](const ir::Launch& launch) { use(launch.buffers); },
                          [&](const ir::Copy& copy) { use({copy.from}); },
                          [&](const ir::Call& call) { use(call.operands); },
                          [&](const auto& /*loop*/) { use(ir::buffers_of(step)); }},
               step.action);
  }
  return used;
}

/// Appends the steps of `part`, whose first buffers are `buffers` and whose others are new.
void splice(ir::Program& program, ir::Program part, std::vector<ir::LogicalBufferId> buffers) {
  const auto first_new = static_cast<ir::LogicalBufferId>(program.buffers.size());
  while (buffers.size() < part.buffers.size()) {
    program.buffers.push_back(part.buffers[buffers.size()]);
    buffers.push_back(static_cast<ir::LogicalBufferId>(program.buffers.size() - 1));
  }
  std::vector<bool> used_later(buffers.size());
  for (ir::Step& step : std::views::reverse(part.steps)) {
    for (ir::LogicalBufferId& buffer : std::get<ir::Launch>(step.action).buffers) {
      if (!used_later[buffer] && buffers[buffer] >= first_new)
        step.last_uses.push_back(buffers[buffer]);
      used_later[buffer] = true;
      buffer = buffers[buffer];
    }
  }
  std::ranges::move(part.steps, std::back_inserter(program.steps));
}

}  // namespace

void expand_sorts(ir::Program& program, const ir::Target& target) {
  if (std::ranges::none_of(program.steps, as_sort)) return;
  const std::vector<bool> used = used_buffers(program);
  for (ir::Step& step : std::exchange(program.steps, {})) {
    const ir::Call* call = as_sort(step);
    if (call == nullptr) {
      program.steps.push_back(std::move(step));
      continue;
    }
    auto problem = SortProblem::of(call->operand_types[0], std::get<ir::op::Sort>(call->operation));
    problem.values = used[call->results[0]];
    problem.indices = used[call->results[1]];
    std::vector buffers = call->operands;
    for (const ir::LogicalBufferId result : call->results) {
      if (used[result]) {
        buffers.push_back(result);
      } else {
        std::erase(step.last_uses, result);
      }
    }
    ir::Program part = sort_program(problem, target);
    for (ir::Step& added : part.steps) added.cluster = step.cluster;
    splice(program, std::move(part), buffers);
    if (program.steps.empty()) continue;
    std::ranges::copy(step.last_uses, std::back_inserter(program.steps.back().last_uses));
  }
}

}  // namespace kiln::detail::passes
