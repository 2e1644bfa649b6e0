#include "passes/verify/program.hpp"

#include <algorithm>
#include <map>

#include "ir/kernel/opcodes.hpp"
#include "ir/kernel/verify.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

using ir::LogicalBufferId;

/// Follows each buffer through the steps.
class ProgramVerifier {
 public:
  ProgramVerifier(const ir::Graph& graph, const ir::Program& program, const ir::Target& target)
      : graph_(graph), program_(program), target_(target) {
    for (const ir::Node& node : graph.nodes) {
      if (const auto* input = node.as<ir::op::Input>()) inputs_[input->index] = node.type.bytes();
      if (const auto* scalar = node.as<ir::op::Scalar>()) scalars_[scalar->index] = node.type.dtype;
      if (const auto* series = node.as<ir::op::Series>()) scalars_[series->index] = node.type.dtype;
    }
    for (const ir::DynamicExtent& extent : graph.extents) scalars_[extent.index] = DType::i64;
  }

  void run(const std::vector<bool>& donated) {
    for (const ir::LogicalBuffer& buffer : program_.buffers) add_buffer(buffer, donated);
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      try {
        check_step(program_.steps[i]);
      } catch (const InternalError& error) {
        fail("in step {}, {}", i, error.what());
      }
    }
    ensure(open_loops_ == 0, "a loop does not end");
    check_results();
  }

 private:
  enum class State : std::uint8_t { unwritten, written, released };

  void add_buffer(const ir::LogicalBuffer& buffer, const std::vector<bool>& donated) {
    const std::size_t id = states_.size();
    ensure(buffer.bytes >= 0, "buffer {} has {} bytes", id, buffer.bytes);
    states_.push_back(buffer.input || buffer.zeroed || buffer.contents ? State::written
                                                                       : State::unwritten);
    if (!buffer.input) return;
    const auto input = inputs_.extract(*buffer.input);
    ensure(input && input.mapped() == buffer.bytes, "buffer {} does not match input {}", id,
           *buffer.input);
    ensure(!buffer.overwritten || (*buffer.input < donated.size() && donated[*buffer.input]),
           "input {} is overwritten, but was not donated", *buffer.input);
  }

  State& live(LogicalBufferId buffer, std::int64_t bytes) {
    ensure(buffer < states_.size(), "there is no buffer {}", buffer);
    ensure(states_[buffer] != State::released, "buffer {} is used after its last use", buffer);
    ensure(program_.buffers[buffer].bytes >= bytes, "buffer {} has fewer than {} bytes", buffer,
           bytes);
    return states_[buffer];
  }

  void read(LogicalBufferId buffer, std::int64_t bytes = 0) {
    ensure(live(buffer, bytes) == State::written || program_.buffers[buffer].bytes == 0,
           "buffer {} is read before it is written", buffer);
  }

  void write(LogicalBufferId buffer, std::int64_t bytes = 0) {
    live(buffer, bytes) = State::written;
    ensure(!program_.buffers[buffer].contents, "buffer {} is written, but is a table", buffer);
    ensure(!program_.buffers[buffer].input || program_.buffers[buffer].overwritten,
           "buffer {} is written, but holds an input", buffer);
  }

  void check_step(const ir::Step& step) {
    std::visit([this](const auto& action) { check(action); }, step.action);
    for (const LogicalBufferId buffer : step.last_uses) {
      live(buffer, 0) = State::released;
      ensure(!program_.buffers[buffer].input, "buffer {} is released, but holds an input", buffer);
    }
  }

  void check(const ir::Launch& launch) {
    ensure(launch.kernel != nullptr, "there is no kernel");
    kernel::verify(*launch.kernel, target_);
    ensure(launch.first_groups.empty() == (launch.kernel->instances == 1) &&
               std::ssize(launch.first_groups) <= launch.kernel->instances,
           "{} gets the wrong number of instances", launch.kernel->name);
    for (const ir::Launch& instance : instances_of(launch)) check_instance(instance);
  }

  void check_instance(const ir::Launch& launch) {
    const kernel::Kernel& kernel = *launch.kernel;
    ensure(launch.groups >= 1 && launch.groups <= INT32_MAX, "{} has {} groups", kernel.name,
           launch.groups);
    ensure(launch.buffers.size() == kernel::global_array_count(kernel),
           "{} does not get one buffer for each array", kernel.name);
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
      auto buffer = launch.buffers.begin();
      for (const kernel::Array& array : kernel.arrays) {
        if (array.space != kernel::Space::global) continue;
        if (array.written == written) written ? write(*buffer) : read(*buffer);
        ++buffer;
      }
    }
  }

  void check(const ir::Copy& copy) {
    read(copy.from);
    write(copy.to, copy.reshapes ? 0 : program_.buffers[copy.from].bytes);
    ensure(copy.from != copy.to, "buffer {} is copied onto itself", copy.to);
  }

  void check(const ir::Call& call) {
    ensure(call.operands.size() == call.operand_types.size() &&
               call.results.size() == call.result_types.size(),
           "a call does not have one buffer for each operand and result");
    for (std::size_t i = 0; i < call.operands.size(); ++i)
      read(call.operands[i], call.operand_types[i].bytes());
    for (std::size_t i = 0; i < call.results.size(); ++i)
      write(call.results[i], call.result_types[i].bytes());
  }

  void check(const ir::LoopBegin& begin) {
    for (const ir::LoopBegin::Bound& bound : {begin.first, begin.last}) {
      if (const auto* buffer = std::get_if<LogicalBufferId>(&bound)) read(*buffer);
    }
    scalars_[begin.counter] = scalars_[begin.counter + 1] = DType::i64;
    if (begin.table) write(*begin.table, begin.stride * std::ssize(begin.series) * 8);
    ++open_loops_;
  }

  void check(const ir::LoopExit& exit) {
    ensure(open_loops_ > 0, "there is no loop to leave");
    read(exit.condition, 1);
  }

  void check(const ir::LoopEnd& end) {
    ensure(open_loops_-- > 0, "there is no loop to end");
    for (const auto& [a, b] : end.swaps) {
      write(a, program_.buffers[b].bytes);
      write(b, program_.buffers[a].bytes);
    }
    for (const LogicalBufferId buffer : end.live) read(buffer);
  }

  void check_results() {
    ensure(program_.outputs.size() == graph_.outputs.size(), "the outputs have changed in number");
    std::vector<bool> kept(states_.size());
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      read(program_.outputs[i], graph_[graph_.outputs[i]].type.bytes());
      kept[program_.outputs[i]] = true;
    }
    for (const ir::IndexCheck& check : program_.checks) {
      read(check.buffer, sizeof(std::int64_t));
      ensure(program_.buffers[check.buffer].zeroed, "the report in buffer {} is not zeroed",
             check.buffer);
      kept[check.buffer] = true;
    }
    for (LogicalBufferId buffer = 0; buffer < states_.size(); ++buffer) {
      ensure(states_[buffer] != State::written || kept[buffer] || program_.buffers[buffer].input ||
                 program_.buffers[buffer].contents,
             "buffer {} is never released", buffer);
    }
  }

  const ir::Graph& graph_;
  const ir::Program& program_;
  const ir::Target& target_;
  std::map<std::uint32_t, std::int64_t> inputs_;  ///< the bytes of those that have no buffer yet
  std::map<std::uint32_t, DType> scalars_;
  std::vector<State> states_;
  int open_loops_ = 0;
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
