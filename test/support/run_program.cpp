#include "support/run_program.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include <cstring>
#include "ir/interpret/interpret.hpp"
#include "ir/kernel/interpret.hpp"
#include "ir/kernel/verify.hpp"
#include "ir/support.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using kernel::Memory;

class Runner {
 public:
  Runner(const ir::Graph& graph, const ir::Program& program, const ir::Target& target,
         std::span<const ir::HostTensor> inputs, std::uint64_t seed,
         const std::map<std::uint32_t, std::int64_t>& variables)
      : program_(program), target_(target), seed_(seed) {
    std::map<std::uint32_t, int> misalignments;
    for (const ir::Node& node : graph.nodes) {
      if (const auto* scalar = node.as<ir::op::Scalar>()) scalars_[scalar->index] = scalar->value;
      if (const auto* series = node.as<ir::op::Series>()) series_[series->index] = &node;
      const auto* input = node.as<ir::op::Input>();
      if (input != nullptr && !input->aligned) {
        misalignments[input->index] = size_of(real_type(node.type.dtype));
      }
    }
    for (const auto& [index, value] : variables)
      scalars_[index] = ir::Literal::integer(DType::i64, value);
    for (const ir::LogicalBuffer& buffer : program.buffers) {
      std::int64_t bytes = buffer.bytes;
      for (const ir::DynamicExtent& extent : buffer.extents)
        bytes = bytes / extent.bound * variables.at(extent.index);
      if (buffer.input) {
        buffers_.emplace_back(Memory::holding(inputs[*buffer.input].bytes))->misalignment =
            misalignments[*buffer.input];
      } else if (buffer.contents) {
        buffers_.emplace_back(Memory::holding(*buffer.contents));
      } else {
        buffers_.emplace_back(buffer.zeroed ? Memory::holding(std::vector<std::byte>(bytes))
                                            : Memory::uninitialised(bytes));
      }
    }
  }

  void run() {
    while (next_ < program_.steps.size()) {
      const ir::Step& step = program_.steps[next_++];
      std::visit([this](const auto& action) { perform(action); }, step.action);
      if (!loops_.empty()) continue;
      for (const ir::LogicalBufferId buffer : step.last_uses) buffers_[buffer].reset();
    }
    for (const ir::IndexCheck& check : program_.checks) {
      const std::int64_t index = tensor(check.buffer, {DType::i64, {}}).at(0).real.as_integer();
      if (index == 0) continue;
      fail<IndexError>("{}: index {} is out of range for axis {} of extent {}", check.operation,
                       index, check.axis, check.extent);
    }
  }

  ir::HostTensor tensor(ir::LogicalBufferId buffer, const ir::Type& type) {
    ir::HostTensor result(type);
    const Memory& memory = live(buffer);
    const auto written = std::ranges::find(memory.defined, false) - memory.defined.begin();
    if (written < type.bytes()) fail("byte {} of buffer {} was never written", written, buffer);
    std::copy_n(memory.bytes.begin(), type.bytes(), result.bytes.begin());
    return result;
  }

 private:
  Memory& live(ir::LogicalBufferId buffer, bool written = false) {
    if (!buffers_.at(buffer)) fail("buffer {} is used after its last use", buffer);
    if (written && program_.buffers[buffer].input && !program_.buffers[buffer].overwritten) {
      fail("buffer {} is written, but holds an input", buffer);
    }
    return *buffers_[buffer];
  }

  void perform(const ir::Launch& launch) {
    kernel::verify(*launch.kernel, target_);
    for (const ir::Launch& instance : instances_of(launch)) interpret(instance);
  }

  void interpret(const ir::Launch& launch) {
    const kernel::Kernel& kernel = *launch.kernel;
    std::vector<Memory*> memories;
    for (const kernel::Array& array : kernel.arrays) {
      if (array.space != kernel::Space::global) continue;
      memories.push_back(&live(launch.buffers.at(memories.size()), array.written));
    }
    std::vector<ir::Literal> parameters;
    for (const auto& parameter : launch.parameters) {
      const auto* scalar = std::get_if<ir::ScalarArgument>(&parameter);
      parameters.push_back(scalar != nullptr ? scalars_.at(scalar->index)
                                             : std::get<ir::Literal>(parameter));
    }
    // A kernel may count on as many groups at once as half the processors.
    const int resident = std::max(4, target_.processors / 2);
    kernel::interpret(
        kernel, launch.groups, memories, parameters,
        {.warp_size = target_.warp_size, .seed = seed_++, .resident_groups = resident});
  }

  void perform(const ir::Copy& copy) {
    const Memory& from = live(copy.from);
    live(copy.to, true) = {from.bytes, from.defined};
  }

  void perform(const ir::Call& call) {
    std::vector<ir::HostTensor> operands;
    std::vector<const ir::HostTensor*> pointers;
    operands.reserve(call.operands.size());
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
      pointers.push_back(&operands.emplace_back(tensor(call.operands[i], call.operand_types[i])));
    }
    const auto results = ir::interpret(ir::Node{call.operation, call.result_types.at(0)}, pointers);
    for (std::size_t i = 0; i < call.results.size(); ++i) {
      live(call.results[i], true) = Memory::holding(results[i].bytes);
    }
  }

  struct OpenLoop {
    const ir::LoopBegin* begin;
    std::size_t body;
    std::int64_t first, last, turn = 0;
  };

  std::int64_t bound(const ir::LoopBegin::Bound& from) {
    if (const auto* scalar = std::get_if<ir::ScalarArgument>(&from))
      return scalars_.at(scalar->index).as_integer();
    return tensor(std::get<ir::LogicalBufferId>(from), {DType::i64, {}}).at(0).real.as_integer();
  }

  void fill_table(const OpenLoop& loop, std::int64_t turns) {
    Memory& table = live(*loop.begin->table, true);
    table = Memory::uninitialised(std::ssize(table.bytes));
    std::int64_t at = 0;
    for (const std::uint32_t index : loop.begin->series) {
      const auto& bits = *series_.at(index)->as<ir::op::Series>()->bits;
      std::memcpy(&table.bytes[at], &bits.at(loop.turn), 8 * turns);
      std::fill_n(table.defined.begin() + at, 8 * turns, true);
      at += 8 * loop.begin->stride;
    }
  }

  void start_turn() {
    const OpenLoop& loop = loops_.back();
    if (loop.first + loop.turn >= loop.last) return leave_loop();
    scalars_[loop.begin->counter] = ir::Literal::integer(DType::i64, loop.first + loop.turn);
    for (const std::uint32_t index : loop.begin->series) {
      const ir::Node& node = *series_.at(index);
      scalars_[index] = {node.type.dtype, node.as<ir::op::Series>()->bits->at(loop.turn)};
    }
    const std::int64_t turns = std::min(loop.begin->stride, loop.last - loop.first - loop.turn);
    scalars_[loop.begin->counter + 1] = ir::Literal::integer(DType::i64, turns);
    if (loop.begin->table) fill_table(loop, turns);
    // Scratch memory that must start as zeros does so at every turn.
    for (ir::LogicalBufferId id = 0; id < buffers_.size(); ++id) {
      const bool is_report = std::ranges::count(program_.checks, id, &ir::IndexCheck::buffer) > 0;
      if (program_.buffers[id].zeroed && buffers_[id] && !is_report)
        std::ranges::fill(buffers_[id]->bytes, std::byte{});
    }
    next_ = loop.body;
  }

  void leave_loop() {
    next_ = loops_.back().body;
    for (int depth = 1; depth > 0; ++next_) {
      depth += std::holds_alternative<ir::LoopBegin>(program_.steps[next_].action) ? 1 : 0;
      depth -= std::holds_alternative<ir::LoopEnd>(program_.steps[next_].action) ? 1 : 0;
    }
    loops_.pop_back();
  }

  void perform(const ir::LoopBegin& begin) {
    loops_.push_back({&begin, next_, bound(begin.first), bound(begin.last)});
    start_turn();
  }

  void perform(const ir::LoopExit& exit) {
    if (tensor(exit.condition, {DType::boolean, {}}).at(0).real.bits != 0) leave_loop();
  }

  void perform(const ir::LoopEnd& end) {
    for (const auto& [a, b] : end.swaps) std::swap(live(a, true), live(b, true));
    loops_.back().turn += loops_.back().begin->stride;
    start_turn();
  }

  const ir::Program& program_;
  const ir::Target& target_;
  std::uint64_t seed_;
  std::map<std::uint32_t, ir::Literal> scalars_;
  std::map<std::uint32_t, const ir::Node*> series_;
  std::vector<std::optional<Memory>> buffers_;
  std::vector<OpenLoop> loops_;
  std::size_t next_ = 0;  // the step
};

}  // namespace

std::vector<ir::HostTensor> run_program(const ir::Graph& graph, const ir::Program& program,
                                        const ir::Target& target,
                                        std::span<const ir::HostTensor> inputs, std::uint64_t seed,
                                        const std::map<std::uint32_t, std::int64_t>& variables) {
  Runner runner(graph, program, target, inputs, seed, variables);
  runner.run();
  std::vector<ir::HostTensor> outputs;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const ir::Type& declared = graph[graph.outputs[i]].type;
    ir::Type type = declared;
    for (std::size_t axis = 0; axis < declared.shape.size(); ++axis) {
      if (const ir::DynamicExtent* extent = graph.dynamic(declared.shape[axis]))
        type.shape[axis] = variables.at(extent->index);
    }
    outputs.push_back(runner.tensor(program.outputs.at(i), type));
  }
  return outputs;
}

}  // namespace kiln::test
