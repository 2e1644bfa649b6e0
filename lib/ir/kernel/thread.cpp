#include "ir/kernel/thread.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "ir/interpret/scalar.hpp"
#include "ir/kernel/opcodes.hpp"
#include "ir/kernel/print.hpp"
#include "ir/support.hpp"

namespace kiln::detail::kernel {
namespace {

/// Far more than the threads that run at once make before one of them writes.
constexpr std::uint64_t most_idle_loads = 1 << 20;

}  // namespace

LaunchState::LaunchState(const Kernel& kernel, std::span<const ir::Literal> parameters)
    : kernel(kernel),
      parameters(parameters),
      first_register{0},
      block_end(kernel.code.size()),
      block_start(kernel.code.size()) {
  std::vector<Value> open;
  for (Value v = 0; v < kernel.code.size(); ++v) {
    const Instruction& in = kernel.code[v];
    first_register.push_back(first_register.back() + (has_result(in.opcode) ? in.type.lanes : 0));
    if (!open.empty()) block_start[v] = open.back();
    if (closes_block(in.opcode)) {
      block_end[open.back()] = v;
      open.pop_back();
    }
    if (opens_block(in.opcode)) open.push_back(v);
  }
}

Thread::Thread(LaunchState& launch, GroupState& group, int id)
    : launch_(launch), group_(group), id_(id), registers_(launch.first_register.back()) {}

void Thread::restart() {
  at_ = 0;
  status_ = Status::ready;
  copies_.assign(1, {});
  locals_.clear();
  for (const Array& array : launch_.kernel.arrays) {
    const bool local = array.space == Space::local;
    locals_.push_back(Memory::uninitialised(local ? array.size * size_of(array.element) : 0));
  }
}

void Thread::resume() {
  status_ = Status::ready;
  ++at_;
}

void Thread::fault(const std::string& problem) const {
  fail("kernel {}, group {}, thread {}: {}, at instruction {}: {}", launch_.kernel.name, group_.id,
       id_, problem, at_, print(launch_.kernel, at_));
}

ir::Literal Thread::operand(std::size_t number, int lane) const {
  const Value v = in().operands[number];
  const Type type = launch_.kernel.code[v].type;
  return {type.element, registers_[launch_.first_register[v] + (type.lanes == 1 ? 0 : lane)]};
}

void Thread::run() {
  using enum Opcode;
  for (; at_ < launch_.kernel.code.size(); ++at_) {
    const Instruction& now = in();
    switch (now.opcode) {
      case load:
      case store:
      case atomic:
        access_lanes();
        if (now.access.ordering == Ordering::plain || now.opcode == atomic) break;
        return resume();
      case set:
        for (int lane = 0; lane < now.type.lanes; ++lane) {
          registers_[launch_.first_register[now.operands[0]] + lane] = operand(1, lane).bits;
        }
        break;
      case for_begin:
        if (operand(2).as_integer() <= 0) fault("the step is not positive");
        result() = operand(0).bits;
        if (operand(0).as_integer() >= operand(1).as_integer()) at_ = launch_.block_end[at_];
        break;
      case break_if:
        if (operand(0).bits != 0) at_ = launch_.block_end[launch_.block_start[at_]];
        break;
      case if_begin:
        if (operand(0).bits == 0) at_ = launch_.block_end[at_];
        break;
      case else_begin: at_ = launch_.block_end[at_]; break;
      case end: end_block(); break;
      case barrier: status_ = Status::at_barrier; return;
      case copy_async: start_copy(); break;
      case commit_copies: copies_.emplace_back(); break;
      case await_copies: finish_copies(); break;
      case load_matrices: access_lanes(); [[fallthrough]];
      case mma:
      case shuffle:
      case ballot:
      case match: status_ = Status::at_warp_operation; return;
      case loop_begin:
      case prefetch: break;
      default:
        for (int lane = 0; lane < now.type.lanes; ++lane) result(lane) = lane_value(lane);
    }
  }
  status_ = Status::finished;
}

void Thread::end_block() {
  const Value start = launch_.block_start[at_];
  const Opcode opener = launch_.kernel.code[start].opcode;
  if (opener != Opcode::loop_begin && opener != Opcode::for_begin) return;
  at_ = start;
  if (opener == Opcode::loop_begin) return;
  const DType dtype = in().type.element;
  const std::int64_t counter = ir::Literal{dtype, result()}.as_integer();
  const std::int64_t step = operand(2).as_integer();
  if (counter > ir::Literal::highest(dtype).as_integer() - step) fault("the counter overflows");
  result() = ir::Literal::integer(dtype, counter + step).bits;
  if (counter + step >= operand(1).as_integer()) at_ = launch_.block_end[start];
}

std::uint64_t Thread::lane_value(int lane) const {
  using enum Opcode;
  const Instruction& now = in();
  const auto operand_lanes = [&] { return launch_.kernel.code[now.operands[0]].type.lanes; };
  switch (now.opcode) {
    case compute: {
      std::array<ir::Literal, 3> operands;
      for (std::size_t i = 0; i < now.operands.size(); ++i) operands[i] = operand(i, lane);
      return ir::evaluate(now.op, now.type.element, {operands.data(), now.operands.size()}).bits;
    }
    case narrow_pair: {
      const auto half = [&](std::size_t i) {
        return ir::evaluate(ScalarOp::cast, static_cast<DType>(now.imm), std::array{operand(i)})
            .bits;
      };
      return half(0) | half(1) << 16;
    }
    case rough_exp2: return ir::evaluate(ScalarOp::exp2, DType::f32, std::array{operand(0)}).bits;
    case constant: return static_cast<std::uint64_t>(now.imm);
    case parameter: return launch_.parameters[now.imm].bits;
    case group_id: return group_.id;
    case thread_id: return id_;
    case lane_ids: return ir::Literal::integer(now.type.element, lane).bits;
    case extract: return operand(0, static_cast<int>(now.imm)).bits;
    case pack: return operand(lane).bits;
    case permute:
      return operand(now.pattern[lane] / operand_lanes(), now.pattern[lane] % operand_lanes()).bits;
    case any:
      for (int i = 0; i < operand_lanes(); ++i) {
        if (operand(0, i).bits != 0) return 1;
      }
      return 0;
    default: return operand(0, lane).bits;  // splat, variable and get
  }
}

void Thread::access_lanes() {
  const Instruction& now = in();
  const bool local = launch_.kernel.arrays[now.access.array].space == Space::local;
  const Binding array =
      local ? Binding{&locals_[now.access.array]} : group_.arrays[now.access.array];
  const std::int64_t width = size_of(now.type.element);
  const std::int64_t size = std::ssize(array.memory->bytes) / width;
  const bool gathers = launch_.kernel.code[now.operands[0]].type.lanes > 1;

  for (int lane = 0; lane < now.type.lanes; ++lane) {
    if (now.opcode != Opcode::store) result(lane) = 0;
    if (now.operands[1] != no_value && operand(1, lane).bits == 0) continue;
    // The words of a matrix may each hold two of the array's elements.
    const std::int64_t byte = (operand(0, lane).as_integer() + now.imm) *
                              size_of(launch_.kernel.arrays[now.access.array].element);
    const std::int64_t first = floor_div(byte, width);
    const std::int64_t index = first + (gathers ? 0 : std::int64_t{lane} * now.access.stride);
    if (index < 0 || index >= size) {
      fault(fmt::format("element {} of {} is out of bounds", index, size));
    }
    if (now.access.aligned && !gathers &&
        (array.memory->misalignment + byte) % std::min(size_of(now.type), 64) != 0) {
      fault(fmt::format("element {} is misaligned", first));
    }
    access(array, static_cast<std::size_t>(index * width), lane);
  }
}

void Thread::access(const Binding& array, std::size_t byte, int lane) {
  const Instruction& now = in();
  const DType dtype = now.type.element;
  const auto width = static_cast<std::size_t>(size_of(dtype));
  Memory& memory = *array.memory;
  const bool writes = now.opcode == Opcode::store || now.opcode == Opcode::atomic;
  if (array.history != nullptr) track(array, byte, width, writes);

  if (now.opcode != Opcode::store) {
    for (std::size_t i = byte; i < byte + width; ++i) {
      if (!memory.defined[i]) fault(fmt::format("element {} is uninitialised", byte / width));
    }
    std::memcpy(&result(lane), &memory.bytes[byte], width);
  }
  if (!writes) {
    if (now.access.ordering != Ordering::plain && ++launch_.idle_loads > most_idle_loads) {
      fault("it waits for a write that no running group makes");
    }
    return;
  }
  ir::Literal value = operand(2, lane);
  if (now.opcode == Opcode::atomic) {
    value = ir::evaluate(now.op, dtype, std::array{ir::Literal{dtype, result(lane)}, value});
  }
  std::memcpy(&memory.bytes[byte], &value.bits, width);
  for (std::size_t i = byte; i < byte + width; ++i) memory.defined[i] = true;
  launch_.idle_loads = 0;
}

void Thread::start_copy() {
  const Instruction& now = in();
  const auto byte_in = [&](std::uint32_t array, std::int64_t index) {
    const Memory& memory = *group_.arrays[array].memory;
    const std::int64_t byte = index * size_of(launch_.kernel.arrays[array].element);
    if (byte < 0 || byte + 16 > std::ssize(memory.bytes)) fault("the copy is out of bounds");
    if ((memory.misalignment + byte) % 16 != 0) fault("the copy is misaligned");
    return static_cast<std::size_t>(byte);
  };
  Copy copy{now.access.array, byte_in(now.access.array, operand(0).as_integer() + now.imm)};
  if (now.operands[1] == no_value || operand(1).bits != 0) {
    const Memory& source = *group_.arrays[now.access.source].memory;
    const std::size_t first = byte_in(now.access.source, operand(2).as_integer());
    for (std::size_t i = 0; i < copy.bytes.size(); ++i) {
      if (!source.defined[first + i]) fault("the copy's source is uninitialised");
      copy.bytes[i] = source.bytes[first + i];
    }
  }
  write_copy(copy, false);
  copies_.back().push_back(copy);
}

void Thread::finish_copies() {
  for (; std::ssize(copies_) - 1 > in().imm; copies_.pop_front()) {
    for (const Copy& copy : copies_.front()) write_copy(copy, true);
  }
}

void Thread::write_copy(const Copy& copy, bool has_arrived) {
  const Binding& array = group_.arrays[copy.array];
  track(array, copy.byte, copy.bytes.size(), true);
  for (std::size_t i = 0; i < copy.bytes.size(); ++i) {
    array.memory->bytes[copy.byte + i] = copy.bytes[i];
    array.memory->defined[copy.byte + i] = has_arrived;
  }
}

void Thread::track(const Binding& array, std::size_t byte, std::size_t width, bool writes) {
  const Ordering ordering = in().access.ordering;
  const bool is_atomic = in().opcode == Opcode::atomic;
  const Touch now{++launch_.time, group_.id, static_cast<std::int16_t>(id_),
                  ordering == Ordering::plain && !is_atomic};
  History& history = *array.history;
  const std::size_t first = byte / array.grain;
  if (ordering == Ordering::acquire && history.released.contains(first)) {
    group_.order.acquire(now, history.released[first]);
  } else if (ordering == Ordering::release) {
    history.released[first] = group_.order.release(now);
  } else if (writes && !is_atomic && !history.released.empty()) {
    history.released.erase(first);
  }

  for (std::size_t cell = first; cell < (byte + width) / array.grain; ++cell) {
    const Touch* other =
        writes ? history.write(cell, now, group_.order) : history.read(cell, now, group_.order);
    if (other == nullptr) continue;
    fault(fmt::format("a race on element {} with group {}, thread {}", byte / width, other->group,
                      other->thread));
  }
}

}  // namespace kiln::detail::kernel
