#include "runtime/plan/layout.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/transfer/transfer.hpp"

namespace kiln::detail::runtime {
namespace {

using LogicalBuffers = std::vector<ir::LogicalBufferId>;

LogicalBuffers buffers_written_by(const ir::Step& step) {
  const auto of_launch = [](const ir::Launch& launch) {
    LogicalBuffers written;
    for (auto logical = launch.buffers.begin(); logical != launch.buffers.end();) {
      for (const kernel::Array& array : launch.kernel->arrays) {
        if (array.space != kernel::Space::global) continue;
        if (array.written) written.push_back(*logical);
        ++logical;
      }
    }
    return written;
  };
  // Memory that has been exchanged is written in the next turn.
  const auto of_end = [](const ir::LoopEnd& end) {
    LogicalBuffers written;
    for (const auto& [a, b] : end.swaps) written.insert(written.end(), {a, b});
    return written;
  };
  return std::visit(Overloaded{[](const ir::Copy& copy) { return LogicalBuffers{copy.to}; },
                               [](const ir::Call& call) { return call.results; }, of_launch, of_end,
                               [](const auto& /*other*/) { return LogicalBuffers(); }},
                    step.action);
}

std::optional<Plan::Control> control_of(const ir::Step& step) {
  return std::visit(
      []<class Action>(const Action& action) -> std::optional<Plan::Control> {
        if constexpr (std::is_constructible_v<Plan::Control, Action>) return action;
        return std::nullopt;
      },
      step.action);
}

/// What a launch does with its buffers, unless that depends on a run's scalars.
std::optional<Digest> layout_of(const ir::Launch& launch) {
  const Digest code = digest(*launch.kernel);
  std::string text = fmt::format("{} {} {}", code.high, code.low, launch.groups);
  for (const auto& parameter : launch.parameters) {
    const auto* literal = std::get_if<ir::Literal>(&parameter);
    if (literal == nullptr) return std::nullopt;
    text += fmt::format(" {}", literal->bits);
  }
  return digest(text);
}

class Layout {
 public:
  Layout(const ir::Program& program, std::size_t inputs, Plan& plan)
      : program_(program),
        plan_(plan),
        physical_(program.buffers.size()),
        writers_(program.buffers.size()) {
    plan.buffers.resize(inputs);
    plan.steps.resize(std::max<std::size_t>(program.steps.size(), 1));
    for (ir::LogicalBufferId id = 0; id < physical_.size(); ++id) {
      const ir::LogicalBuffer& logical = program.buffers[id];
      physical_[id] = logical.input;
      if (logical.input) plan.buffers[*logical.input] = {logical.bytes, logical.extents};
    }
  }

  void run() {
    find_spans();
    count_writers();
    for (std::size_t i = 0; i < program_.steps.size(); ++i) add_step(i);
    for (const auto& [size, idle] : idle_) plan_.steps[idle.since].release.push_back(idle.physical);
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
  /// The first and the last step of the outermost loop around a step, or else that step twice.
  struct Span {
    std::size_t first = 0, last = 0;
  };
  /// Equal bytes mean the same dynamic extents, unless one buffer has room for their bounds.
  using SizeKey = std::pair<std::int64_t, bool>;

  static SizeKey key_of(const ir::LogicalBuffer& buffer) {
    return {buffer.bytes, buffer.extents.empty()};
  }

  void find_spans() {
    int depth = 0;
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      const auto& action = program_.steps[i].action;
      depth += std::holds_alternative<ir::LoopBegin>(action) ? 1 : 0;
      depth -= std::holds_alternative<ir::LoopEnd>(action) ? 1 : 0;
      if (depth == 0) spans_.resize(i + 1, {spans_.size(), i});
    }
    spans_.resize(plan_.steps.size());
  }

  void count_writers() {
    for (const ir::Step& step : program_.steps) {
      for (const ir::LogicalBufferId logical : buffers_written_by(step)) ++writers_[logical];
    }
    for (ir::LogicalBufferId id = 0; id < writers_.size(); ++id) {
      const std::optional<std::uint32_t> input = program_.buffers[id].input;
      if (input && writers_[id] > 0) plan_.overwritten.push_back(*input);
    }
  }

  /// A copy can be kept if nothing but one input decides it, and nothing changes either of them.
  void note_packing(std::size_t i) {
    const auto* launch = std::get_if<ir::Launch>(&program_.steps[i].action);
    if (launch == nullptr || !launch->packs || launch->buffers.size() != 2) return;
    const ir::LogicalBufferId copy = buffers_written_by(program_.steps[i]).front();
    const ir::LogicalBufferId source = launch->buffers[launch->buffers[0] == copy ? 1 : 0];
    const std::optional<std::uint32_t> input = program_.buffers[source].input;
    const std::optional<Digest> layout = layout_of(*launch);
    if (!layout || !input || writers_[source] > 0 || writers_[copy] > 1 || physical_[copy] ||
        std::ranges::count(program_.outputs, copy) > 0) {
      return;
    }
    physical_[copy] = add_buffer(program_.buffers[copy], i);
    unshared_.insert(copy);
    plan_.steps[i].packing = {*input, *physical_[copy], *layout};
  }

  void add_step(std::size_t i) {
    const ir::Step& step = program_.steps[i];
    const Span span = spans_[i];
    plan_.steps[i].control = control_of(step);
    for (const ir::LogicalBufferId logical : buffers_written_by(step)) {
      if (program_.buffers[logical].input)
        plan_.first_overwrite = std::min(plan_.first_overwrite, span.first);
    }
    note_packing(i);
    for (const ir::LogicalBufferId logical : ir::buffers_of(step))
      plan_.steps[i].operands.push_back(physical_of(logical, i));
    for (const ir::LogicalBufferId logical : step.last_uses) {
      const PhysicalBufferId physical = physical_[logical].value();
      if ((i < plan_.first_overwrite && i == span.last) || unshared_.contains(logical)) {
        plan_.steps[span.last].release.push_back(physical);
      } else {
        idle_.emplace(key_of(program_.buffers[logical]), Idle{physical, span.last});
      }
    }
  }

  PhysicalBufferId physical_of(ir::LogicalBufferId id, std::size_t step) {
    std::optional<PhysicalBufferId>& physical = physical_[id];
    if (physical) return *physical;
    const ir::LogicalBuffer& logical = program_.buffers[id];
    if (logical.contents) return *(physical = add_table(*logical.contents));
    if (const auto idle = idle_.find(key_of(logical)); idle != idle_.end()) {
      physical = idle->second.physical;
      idle_.erase(idle);
    } else {
      physical = add_buffer(logical, step);
    }
    if (logical.zeroed && logical.bytes > 0) plan_.steps[step].zero.push_back(*physical);
    return *physical;
  }

  PhysicalBufferId add_buffer(const ir::LogicalBuffer& logical, std::size_t step) {
    const auto id = static_cast<PhysicalBufferId>(plan_.buffers.size());
    plan_.buffers.push_back({logical.bytes, logical.extents});
    plan_.steps[std::min(spans_[step].first, plan_.first_overwrite)].allocate.push_back(id);
    return id;
  }

  PhysicalBufferId add_table(const std::vector<std::byte>& contents) {
    const auto id = static_cast<PhysicalBufferId>(plan_.buffers.size());
    plan_.buffers.push_back({std::ssize(contents), {}});
    BufferRef table = plan_.device->pool.allocate_table(std::ssize(contents));
    upload(*plan_.device, table->address, contents.data(), std::ssize(contents));
    plan_.tables.emplace_back(id, std::move(table));
    return id;
  }

  const ir::Program& program_;
  Plan& plan_;
  std::vector<std::optional<PhysicalBufferId>> physical_;  // by logical buffer
  std::vector<int> writers_;                               // likewise
  std::set<ir::LogicalBufferId> unshared_;
  std::vector<Span> spans_;  // by step
  // In a loop, and past the first overwrite, the pool cannot be asked. So the plan reuses its own
  // buffers, by size.
  std::multimap<SizeKey, Idle> idle_;
};

}  // namespace

void lay_out_buffers(const ir::Program& program, std::size_t inputs, Plan& plan) {
  Layout(program, inputs, plan).run();
}

}  // namespace kiln::detail::runtime
