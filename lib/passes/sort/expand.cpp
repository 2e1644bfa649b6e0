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

/// By slot, whether it is an output or a step takes it.
std::vector<bool> used_slots(const ir::Program& program) {
  std::vector<bool> used(program.slots.size());
  const auto use = [&](const std::vector<ir::SlotId>& slots) {
    for (const ir::SlotId slot : slots) used[slot] = true;
  };
  use(program.outputs);
  for (const ir::Step& step : program.steps) {
    std::visit(Overloaded{[&](const ir::Launch& launch) { use(launch.slots); },
                          [&](const ir::Copy& copy) { use({copy.from}); },
                          [&](const ir::Call& call) { use(call.operands); }},
               step.action);
  }
  return used;
}

/// Appends the steps of `part`, whose first slots are `slots` and whose others are new.
void splice(ir::Program& program, ir::Program part, std::vector<ir::SlotId> slots) {
  const auto first_new = static_cast<ir::SlotId>(program.slots.size());
  while (slots.size() < part.slots.size()) {
    program.slots.push_back(part.slots[slots.size()]);
    slots.push_back(static_cast<ir::SlotId>(program.slots.size() - 1));
  }
  std::vector<bool> used_later(slots.size());
  for (ir::Step& step : std::views::reverse(part.steps)) {
    for (ir::SlotId& slot : std::get<ir::Launch>(step.action).slots) {
      if (!used_later[slot] && slots[slot] >= first_new) step.last_uses.push_back(slots[slot]);
      used_later[slot] = true;
      slot = slots[slot];
    }
  }
  std::ranges::move(part.steps, std::back_inserter(program.steps));
}

}  // namespace

void expand_sorts(ir::Program& program, const ir::Target& target) {
  if (std::ranges::none_of(program.steps, as_sort)) return;
  const std::vector<bool> used = used_slots(program);
  for (ir::Step& step : std::exchange(program.steps, {})) {
    const ir::Call* call = as_sort(step);
    if (call == nullptr) {
      program.steps.push_back(std::move(step));
      continue;
    }
    auto problem = SortProblem::of(call->operand_types[0], std::get<ir::op::Sort>(call->operation));
    problem.values = used[call->results[0]];
    problem.indices = used[call->results[1]];
    std::vector slots = call->operands;
    for (const ir::SlotId result : call->results) {
      if (used[result]) {
        slots.push_back(result);
      } else {
        std::erase(step.last_uses, result);
      }
    }
    ir::Program part = sort_program(problem, target);
    for (ir::Step& added : part.steps) added.cluster = step.cluster;
    splice(program, std::move(part), slots);
    if (program.steps.empty()) continue;
    std::ranges::copy(step.last_uses, std::back_inserter(program.steps.back().last_uses));
  }
}

}  // namespace kiln::detail::passes
