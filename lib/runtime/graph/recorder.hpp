#pragma once

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "runtime/graph/pending.hpp"

// The making of a node. It is in a header because it is most of what an operation costs, and a
// quarter of that would go on calls.

namespace kiln::detail::runtime {

/// What a thread keeps for recording.
class Recorder {
 public:
  static Recorder& of_this_thread() {
    static constinit thread_local Recorder recorder;
    return recorder;
  }

  /// The serial number of a node whose operands have none above `latest`.
  std::uint64_t next_serial(std::uint64_t latest) { return clock_ = std::max(clock_, latest) + 1; }
  /// The `history` of a node of this kind, with this many elements.
  std::uint64_t next_history(std::uint32_t kind, std::int64_t count) {
    return history_ = (history_ << 1) + (static_cast<std::uint64_t>(count) << 8) + kind;
  }

  void* allocate() {
    if (spares_ == nullptr) [[unlikely]]
      return allocate_anew();
    ASAN_UNPOISON_MEMORY_REGION(spares_, sizeof(PendingNode));
    ++room_;
    return std::exchange(spares_, spares_->next);
  }

  void deallocate(void* memory) noexcept {
    if (room_ == 0) [[unlikely]]
      return ::operator delete(memory);
    --room_;
    spares_ = new (memory) Spare{spares_};
    ASAN_POISON_MEMORY_REGION(spares_ + 1, sizeof(PendingNode) - sizeof(Spare));
  }

 private:
  /// The memory of a dead node. `malloc` keeps only seven of this size at hand.
  struct Spare {
    Spare* next;
  };
  struct Keeper;

  static void* allocate_anew();

  Spare* spares_ = nullptr;
  std::size_t room_ = 0;
  std::uint64_t clock_ = 0, history_ = 0;
};

/// Gives a new node the device of the operands with the strongest say, unless they are apart.
void place(PendingNode& node);
/// Passes on what is seldom set.
void inherit_marks(PendingNode& node, const PendingNode& operand);
/// Tells the tapes that follow a new node's operands.
void note_on_tapes(const Handle& value);

inline std::uint32_t kind_of(ir::op::Map map) { return 32 + static_cast<std::uint32_t>(map.op); }

inline std::uint32_t kind_of(const ir::Operation& operation) {
  const auto* map = std::get_if<ir::op::Map>(&operation);
  return map != nullptr ? kind_of(*map) : operation.index();
}

/// A node, with what it takes from its operands: its device, and what the cutter looks at.
template <class Operation, std::size_t arity>
[[gnu::always_inline]] inline Handle make(Operation&& operation, DType dtype, const Shape& shape,
                                          std::int64_t count, std::span<Handle, arity> operands) {
  constexpr auto relaxed = std::memory_order_relaxed;
  Recorder& recorder = Recorder::of_this_thread();
  const std::uint32_t kind = kind_of(operation);
  Handle handle(new (recorder.allocate())
                    PendingNode(std::forward<Operation>(operation), dtype, shape, count));
  PendingNode& node = *handle.get();
  DeviceState* device = operands.empty() ? nullptr : operands[0].get()->device;
  bool is_fixed = false;
  std::uint32_t depth = 0;
  std::uint32_t sites = 0;
  std::uint64_t size = 1;
  std::uint64_t serial = 0;
  std::uint64_t due = 0;
  std::int64_t core_count = 0;
#pragma GCC unroll 3
  for (const Handle& edge : operands) {
    const PendingNode& operand = *edge.get();
    if (operand.device != device) [[unlikely]]
      device = nullptr;
    is_fixed = is_fixed || operand.placement.load(relaxed) == Placement::fixed;
    sites = (sites * 31) + operand.site;
    if (operand.is_stored()) {
      core_count = std::max(core_count, operand.count);
      continue;
    }
    core_count = std::max(core_count, operand.core_count);
    depth = std::max(depth, operand.depth.load(relaxed));
    size += operand.size.load(relaxed);
    serial = std::max(serial, operand.serial);
    due = std::max(due, operand.loop.due.load(relaxed));
    if (operand.has_marks()) [[unlikely]]
      inherit_marks(node, operand);
  }
  constexpr std::uint64_t saturated = 1 << 30;
  node.depth.store(depth + 1, relaxed);
  node.size.store(static_cast<std::uint32_t>(std::min(size, saturated)), relaxed);
  node.site = (sites << 8) + kind;  // the fifth level falls off the top
  node.history = recorder.next_history(kind, count);
  node.serial = recorder.next_serial(serial);
  node.loop.due.store(due, relaxed);
  if (core_count > 1) node.core_count = std::min(count, core_count);
  node.operands.assign(operands);
  if (device != nullptr && is_fixed) {
    node.device = device;
  } else {
    place(node);
  }
  return handle;
}

/// Records a map with the shape of `widest`, at less cost than the general `record`.
template <std::size_t arity>
[[gnu::always_inline]] inline Handle record(ir::op::Map map, DType dtype, const PendingNode& widest,
                                            std::span<Handle, arity> operands) {
  bool any_taped = false;
#pragma GCC unroll 3
  for (const Handle& operand : operands) any_taped |= is_taped(operand);
  Handle handle = make(map, dtype, widest.type.shape, widest.count, operands);
  if (any_taped) [[unlikely]]
    note_on_tapes(handle);
  return handle;
}

}  // namespace kiln::detail::runtime
