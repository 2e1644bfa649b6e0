#include "passes/verify/program.hpp"

#include <algorithm>
#include <map>

#include "ir/kernel/opcodes.hpp"
#include "ir/kernel/verify.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

using ir::SlotId;

/// Follows each slot through the steps.
class ProgramVerifier {
 public:
  ProgramVerifier(const ir::Graph& graph, const ir::Program& program, const ir::Target& target)
      : graph_(graph), program_(program), target_(target) {
    for (const ir::Node& node : graph.nodes) {
      if (const auto* input = node.as<ir::op::Input>()) inputs_[input->index] = node.type.bytes();
      if (const auto* scalar = node.as<ir::op::Scalar>()) scalars_[scalar->index] = node.type.dtype;
    }
  }

  void run(const std::vector<bool>& donated) {
    for (const ir::Slot& slot : program_.slots) add_slot(slot, donated);
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      try {
        check_step(program_.steps[i]);
      } catch (const InternalError& error) {
        fail("in step {}, {}", i, error.what());
      }
    }
    check_results();
  }

 private:
  enum class State : std::uint8_t { unwritten, written, released };

  void add_slot(const ir::Slot& slot, const std::vector<bool>& donated) {
    const std::size_t id = states_.size();
    ensure(slot.bytes >= 0, "slot {} has {} bytes", id, slot.bytes);
    states_.push_back(slot.input || slot.zeroed ? State::written : State::unwritten);
    if (!slot.input) return;
    const auto input = inputs_.extract(*slot.input);
    ensure(input && input.mapped() == slot.bytes, "slot {} does not match input {}", id,
           *slot.input);
    ensure(!slot.overwritten || (*slot.input < donated.size() && donated[*slot.input]),
           "input {} is overwritten, but was not donated", *slot.input);
  }

  State& live(SlotId slot, std::int64_t bytes) {
    ensure(slot < states_.size(), "there is no slot {}", slot);
    ensure(states_[slot] != State::released, "slot {} is used after its last use", slot);
    ensure(program_.slots[slot].bytes >= bytes, "slot {} has fewer than {} bytes", slot, bytes);
    return states_[slot];
  }

  void read(SlotId slot, std::int64_t bytes = 0) {
    ensure(live(slot, bytes) == State::written || program_.slots[slot].bytes == 0,
           "slot {} is read before it is written", slot);
  }

  void write(SlotId slot, std::int64_t bytes = 0) {
    live(slot, bytes) = State::written;
    ensure(!program_.slots[slot].input || program_.slots[slot].overwritten,
           "slot {} is written, but holds an input", slot);
  }

  void check_step(const ir::Step& step) {
    std::visit([this](const auto& action) { check(action); }, step.action);
    for (const SlotId slot : step.last_uses) {
      live(slot, 0) = State::released;
      ensure(!program_.slots[slot].input, "slot {} is released, but holds an input", slot);
    }
  }

  void check(const ir::Launch& launch) {
    ensure(launch.kernel != nullptr, "there is no kernel");
    const kernel::Kernel& kernel = *launch.kernel;
    kernel::verify(kernel, target_);
    ensure(launch.groups >= 1 && launch.groups <= INT32_MAX, "{} has {} groups", kernel.name,
           launch.groups);
    ensure(launch.slots.size() == kernel::global_array_count(kernel),
           "{} does not get one slot for each array", kernel.name);
    const auto type_of =
        Overloaded{[](const ir::Literal& literal) { return literal.dtype; },
                   [&](const ir::ScalarArgument& scalar) {
                     ensure(scalars_.contains(scalar.index), "there is no scalar {}", scalar.index);
                     return scalars_.at(scalar.index);
                   }};
    ensure(std::ranges::equal(launch.parameters, kernel.parameters, {},
                              [&](const auto& given) { return std::visit(type_of, given); }),
           "{} does not get the parameters that it takes", kernel.name);
    for (const bool written : {false, true}) {
      auto slot = launch.slots.begin();
      for (const kernel::Array& array : kernel.arrays) {
        if (array.space != kernel::Space::global) continue;
        if (array.written == written) written ? write(*slot) : read(*slot);
        ++slot;
      }
    }
  }

  void check(const ir::Copy& copy) {
    read(copy.from);
    write(copy.to, program_.slots[copy.from].bytes);
    ensure(copy.from != copy.to, "slot {} is copied onto itself", copy.to);
  }

  void check(const ir::Call& call) {
    ensure(call.operands.size() == call.operand_types.size() &&
               call.results.size() == call.result_types.size(),
           "a call does not have one slot for each operand and result");
    for (std::size_t i = 0; i < call.operands.size(); ++i)
      read(call.operands[i], call.operand_types[i].bytes());
    for (std::size_t i = 0; i < call.results.size(); ++i)
      write(call.results[i], call.result_types[i].bytes());
  }

  void check_results() {
    ensure(program_.outputs.size() == graph_.outputs.size(), "the outputs have changed in number");
    std::vector<bool> kept(states_.size());
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      read(program_.outputs[i], graph_[graph_.outputs[i]].type.bytes());
      kept[program_.outputs[i]] = true;
    }
    for (const ir::IndexCheck& check : program_.checks) {
      read(check.slot, sizeof(std::int64_t));
      ensure(program_.slots[check.slot].zeroed, "the report in slot {} is not zeroed", check.slot);
      kept[check.slot] = true;
    }
    for (SlotId slot = 0; slot < states_.size(); ++slot) {
      ensure(states_[slot] != State::written || kept[slot] || program_.slots[slot].input,
             "slot {} is never released", slot);
    }
  }

  const ir::Graph& graph_;
  const ir::Program& program_;
  const ir::Target& target_;
  std::map<std::uint32_t, std::int64_t> inputs_;  ///< the bytes of those that have no slot yet
  std::map<std::uint32_t, DType> scalars_;
  std::vector<State> states_;
};

}  // namespace

void verify_program(const ir::Graph& graph, const ir::Program& program, const ir::Target& target,
                    const std::vector<bool>& donated) {
  ProgramVerifier(graph, program, target).run(donated);
}

void verify_sorts_expanded(const ir::Program& program) {
  for (const ir::Step& step : program.steps) {
    const auto* call = std::get_if<ir::Call>(&step.action);
    ensure(call == nullptr || !std::holds_alternative<ir::op::Sort>(call->operation),
           "a sort is left without kernels");
  }
}

}  // namespace kiln::detail::passes
