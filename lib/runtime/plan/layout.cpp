#include "runtime/plan/layout.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

std::vector<ir::SlotId> slots_of(const ir::Step& step) {
  using Slots = std::vector<ir::SlotId>;
  return std::visit(Overloaded{[](const ir::Launch& launch) { return launch.slots; },
                               [](const ir::Copy& copy) { return Slots{copy.from, copy.to}; },
                               [](const ir::Call& call) {
                                 Slots slots = call.operands;
                                 slots.insert(slots.end(), call.results.begin(),
                                              call.results.end());
                                 return slots;
                               }},
                    step.action);
}

std::vector<ir::SlotId> slots_written_by(const ir::Step& step) {
  if (const auto* copy = std::get_if<ir::Copy>(&step.action)) return {copy->to};
  if (const auto* call = std::get_if<ir::Call>(&step.action)) return call->results;
  const auto& launch = std::get<ir::Launch>(step.action);
  std::vector<ir::SlotId> written;
  auto slot = launch.slots.begin();
  for (const kernel::Array& array : launch.kernel->arrays) {
    if (array.space != kernel::Space::global) continue;
    if (array.written) written.push_back(*slot);
    ++slot;
  }
  return written;
}

class Layout {
 public:
  Layout(const ir::Program& program, std::size_t inputs, Plan& plan)
      : program_(program), plan_(plan), cells_(program.slots.size()) {
    plan.cells.resize(inputs);
    plan.steps.resize(std::max<std::size_t>(program.steps.size(), 1));
    for (ir::SlotId slot = 0; slot < cells_.size(); ++slot)
      cells_[slot] = program.slots[slot].input;
  }

  void run() {
    for (std::size_t i = 0; i < program_.steps.size(); ++i) add_step(i);
    for (const auto& [bytes, idle] : idle_) plan_.steps[idle.since].release.push_back(idle.cell);
    idle_.clear();
    // Outputs and checks that no step touches still need a buffer.
    for (const ir::SlotId slot : program_.outputs) plan_.outputs.push_back(cell_of(slot, 0));
    plan_.checks = program_.checks;
    for (ir::IndexCheck& check : plan_.checks) check.slot = cell_of(check.slot, 0);
  }

 private:
  struct Idle {
    CellId cell;
    std::size_t since;
  };

  void add_step(std::size_t i) {
    const ir::Step& step = program_.steps[i];
    for (const ir::SlotId slot : slots_written_by(step)) {
      if (program_.slots[slot].input) plan_.first_overwrite = std::min(plan_.first_overwrite, i);
    }
    for (const ir::SlotId slot : slots_of(step))
      plan_.steps[i].operands.push_back(cell_of(slot, i));
    for (const ir::SlotId slot : step.last_uses) {
      if (i < plan_.first_overwrite) {
        plan_.steps[i].release.push_back(*cells_[slot]);
      } else {
        idle_.emplace(program_.slots[slot].bytes, Idle{*cells_[slot], i});
      }
    }
  }

  CellId cell_of(ir::SlotId id, std::size_t step) {
    if (cells_[id]) return *cells_[id];
    const ir::Slot& slot = program_.slots[id];
    if (const auto idle = idle_.find(slot.bytes); idle != idle_.end()) {
      cells_[id] = idle->second.cell;
      idle_.erase(idle);
    } else {
      cells_[id] = static_cast<CellId>(plan_.cells.size());
      plan_.cells.push_back(slot.bytes);
      plan_.steps[std::min(step, plan_.first_overwrite)].allocate.push_back(*cells_[id]);
    }
    if (slot.zeroed && slot.bytes > 0) plan_.steps[step].zero.push_back(*cells_[id]);
    return *cells_[id];
  }

  const ir::Program& program_;
  Plan& plan_;
  std::vector<std::optional<CellId>> cells_;  // by slot
  // Past the first overwrite the pool cannot be asked, so the plan reuses its own cells, by size.
  std::multimap<std::int64_t, Idle> idle_;
};

}  // namespace

void lay_out_buffers(const ir::Program& program, std::size_t inputs, Plan& plan) {
  Layout(program, inputs, plan).run();
}

}  // namespace kiln::detail::runtime
