#include "runtime/plan/layout.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace kiln::detail::runtime {
namespace {

std::vector<ir::LogicalBufferId> buffers_written_by(const ir::Step& step) {
  if (const auto* copy = std::get_if<ir::Copy>(&step.action)) return {copy->to};
  if (const auto* call = std::get_if<ir::Call>(&step.action)) return call->results;
  const auto& launch = std::get<ir::Launch>(step.action);
  std::vector<ir::LogicalBufferId> written;
  auto logical = launch.buffers.begin();
  for (const kernel::Array& array : launch.kernel->arrays) {
    if (array.space != kernel::Space::global) continue;
    if (array.written) written.push_back(*logical);
    ++logical;
  }
  return written;
}

class Layout {
 public:
  Layout(const ir::Program& program, std::size_t inputs, Plan& plan)
      : program_(program), plan_(plan), physical_(program.buffers.size()) {
    plan.buffers.resize(inputs);
    plan.steps.resize(std::max<std::size_t>(program.steps.size(), 1));
    for (ir::LogicalBufferId logical = 0; logical < physical_.size(); ++logical)
      physical_[logical] = program.buffers[logical].input;
  }

  void run() {
    for (std::size_t i = 0; i < program_.steps.size(); ++i) add_step(i);
    for (const auto& [bytes, idle] : idle_)
      plan_.steps[idle.since].release.push_back(idle.physical);
    idle_.clear();
    // Outputs and checks that no step touches still need a buffer.
    for (const ir::LogicalBufferId logical : program_.outputs)
      plan_.outputs.push_back(physical_of(logical, 0));
    plan_.checks = program_.checks;
    for (ir::IndexCheck& check : plan_.checks) check.buffer = physical_of(check.buffer, 0);
  }

 private:
  struct Idle {
    PhysicalBufferId physical;
    std::size_t since;
  };

  void add_step(std::size_t i) {
    const ir::Step& step = program_.steps[i];
    for (const ir::LogicalBufferId logical : buffers_written_by(step)) {
      if (program_.buffers[logical].input)
        plan_.first_overwrite = std::min(plan_.first_overwrite, i);
    }
    for (const ir::LogicalBufferId logical : ir::buffers_of(step))
      plan_.steps[i].operands.push_back(physical_of(logical, i));
    for (const ir::LogicalBufferId logical : step.last_uses) {
      if (i < plan_.first_overwrite) {
        plan_.steps[i].release.push_back(*physical_[logical]);
      } else {
        idle_.emplace(program_.buffers[logical].bytes, Idle{*physical_[logical], i});
      }
    }
  }

  PhysicalBufferId physical_of(ir::LogicalBufferId id, std::size_t step) {
    if (physical_[id]) return *physical_[id];
    const ir::LogicalBuffer& logical = program_.buffers[id];
    if (const auto idle = idle_.find(logical.bytes); idle != idle_.end()) {
      physical_[id] = idle->second.physical;
      idle_.erase(idle);
    } else {
      physical_[id] = static_cast<PhysicalBufferId>(plan_.buffers.size());
      plan_.buffers.push_back(logical.bytes);
      plan_.steps[std::min(step, plan_.first_overwrite)].allocate.push_back(*physical_[id]);
    }
    if (logical.zeroed && logical.bytes > 0) plan_.steps[step].zero.push_back(*physical_[id]);
    return *physical_[id];
  }

  const ir::Program& program_;
  Plan& plan_;
  std::vector<std::optional<PhysicalBufferId>> physical_;  // by logical buffer
  // Past the first overwrite the pool cannot be asked, so the plan reuses its own buffers, by size.
  std::multimap<std::int64_t, Idle> idle_;
};

}  // namespace

void lay_out_buffers(const ir::Program& program, std::size_t inputs, Plan& plan) {
  Layout(program, inputs, plan).run();
}

}  // namespace kiln::detail::runtime
