#include "runtime/graph/node.hpp"

#include <pthread.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

#include <algorithm>
#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/tape.hpp"
#include "runtime/graph/watch_list.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail {
namespace {

using runtime::Placement;
constexpr auto relaxed = std::memory_order_relaxed;

constexpr int generation_shift = 48;

/// Names this thread and this process.
std::uint64_t claim_token() {
  const std::uint64_t generation = runtime::fork_generation.load(relaxed);
  return (generation << generation_shift) |
         (pthread_self() % (std::uint64_t{1} << generation_shift));
}

/// What a thread keeps for recording. It is one object with no destructor, because each look-up of
/// a thread's variable in a shared library is a call.
class Recorder {
 public:
  static Recorder& of_this_thread() {
    static constinit thread_local Recorder recorder;
    Recorder* address = &recorder;
    asm("" : "+r"(address));  // or the compiler would repeat that call for each use
    return *address;
  }

  /// The serial number of a node whose operands have none above `latest`.
  std::uint64_t next_serial(std::uint64_t latest) { return clock_ = std::max(clock_, latest) + 1; }

  void* allocate() {
    if (spares_ == nullptr) return allocate_anew();
    ASAN_UNPOISON_MEMORY_REGION(spares_, sizeof(PendingNode));
    ++room_;
    return std::exchange(spares_, spares_->next);
  }

  void deallocate(void* memory) noexcept {
    if (room_ == 0) return ::operator delete(memory);
    --room_;
    spares_ = new (memory) Spare{spares_};
    ASAN_POISON_MEMORY_REGION(spares_ + 1, sizeof(PendingNode) - sizeof(Spare));
  }

 private:
  /// The memory of a dead node. `malloc` keeps only seven of this size at hand.
  struct Spare {
    Spare* next;
  };

  /// Lets its thread keep spares until it ends: enough for the turns of a loop that are rolled at
  /// once.
  struct Keeper {
    Keeper() { of_this_thread().room_ = 2048; }
    ~Keeper() {
      Recorder& recorder = of_this_thread();
      while (recorder.spares_ != nullptr) ::operator delete(recorder.allocate());
      recorder.room_ = 0;
    }
  };

  [[gnu::noinline]] static void* allocate_anew() {
    runtime::PerThread<Keeper>::get();
    return ::operator new(sizeof(PendingNode));
  }

  Spare* spares_ = nullptr;
  std::size_t room_ = 0;
  std::uint64_t clock_ = 0;
};

/// Drops one reference, and says whether it was the last.
bool drop(PendingNode& node) noexcept {
  if (!node.has_more_references_than(1)) return true;
  const std::uint64_t left = node.references -= PendingNode::one_reference;
  if (left == PendingNode::watched) runtime::WatchList::remove(node);
  return left < PendingNode::one_reference;
}

std::uint32_t kind_of(const ir::Operation& operation) {
  const auto* map = std::get_if<ir::op::Map>(&operation);
  return map != nullptr ? 32 + static_cast<std::uint32_t>(map->op) : operation.index();
}

/// The device of the operands with the strongest say, unless they are apart.
[[gnu::noinline]] void place(PendingNode& node) {
  Placement strongest = Placement::scalar;
  for (const Handle& operand : node.operands.handles())
    strongest = std::max(strongest, operand.get()->placement.load(relaxed));
  bool are_apart = false;
  for (const Handle& operand : node.operands.handles()) {
    if (operand.get()->placement.load(relaxed) != strongest) continue;
    are_apart |= node.device != nullptr && node.device != operand.get()->device;
    node.device = operand.get()->device;
  }
  if (are_apart || node.device == nullptr) node.device = &state_of(current_device());
  const bool is_generated = strongest == Placement::scalar && !node.type.shape.empty();
  node.placement.store(is_generated ? Placement::generated : strongest, relaxed);
}

/// Passes on what is seldom set.
[[gnu::noinline]] void inherit_marks(PendingNode& node, const PendingNode& operand) {
  node.traced |= operand.traced;
  node.failures.store(std::max(node.failures.load(relaxed), operand.failures.load(relaxed)),
                      relaxed);
  if (operand.loop.has_siblings.load(relaxed)) node.loop.has_siblings.store(true, relaxed);
}

/// A node, with what it takes from its operands: its device, and what the cutter looks at.
template <class Operation, std::size_t arity>
Handle make(Operation&& operation, DType dtype, const Shape& shape, std::int64_t count,
            std::span<Handle, arity> operands) {
  Recorder& recorder = Recorder::of_this_thread();
  Handle handle(new (recorder.allocate())
                    PendingNode(std::forward<Operation>(operation), dtype, shape, count));
  PendingNode& node = *handle.get();
  DeviceState* device = nullptr;
  bool is_placed = false;
  std::uint32_t depth = 0;
  std::uint32_t sites = 0;
  std::uint64_t size = 1;
  std::uint64_t serial = 0;
  std::uint64_t due = 0;
  std::int64_t core_count = 0;
#pragma GCC unroll 3
  for (const Handle& edge : operands) {
    const PendingNode& operand = *edge.get();
    if (operand.placement.load(relaxed) == Placement::fixed) {
      is_placed = device == nullptr || (is_placed && device == operand.device);
      device = operand.device;
    }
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
    if (operand.has_marks()) inherit_marks(node, operand);
  }
  constexpr std::uint64_t saturated = 1 << 30;
  node.depth.store(depth + 1, relaxed);
  node.size.store(static_cast<std::uint32_t>(std::min(size, saturated)), relaxed);
  node.site = (sites << 8) + kind_of(node.operation);  // the fifth level falls off the top
  node.serial = recorder.next_serial(serial);
  node.loop.due.store(due, relaxed);
  if (core_count > 1) node.core_count = std::min(count, core_count);
  node.operands.assign(operands);
  if (is_placed) {
    node.device = device;
  } else {
    place(node);
  }
  return handle;
}

bool is_followed(const Handle& value) { return value.get()->tape.load(relaxed) != nullptr; }

}  // namespace

void retain(PendingNode* node) noexcept {
  node->references.fetch_add(PendingNode::one_reference, relaxed);
}

[[gnu::noinline, gnu::flatten]] static void destroy(PendingNode* node) noexcept {
  Recorder& recorder = Recorder::of_this_thread();
  node->next = nullptr;
  while (node != nullptr) {
    PendingNode* dead = std::exchange(node, node->next);
    for (Handle& edge : dead->operands.handles()) {
      PendingNode* operand = edge.detach();
      if (drop(*operand)) operand->next = std::exchange(node, operand);
    }
    std::destroy_at(dead);
    recorder.deallocate(dead);
  }
}

void release(PendingNode* node) noexcept {
  if (drop(*node)) destroy(node);
}

bool PendingNode::try_claim() noexcept {
  const std::uint64_t mine = claim_token();
  std::uint64_t holder = claim.load(relaxed);
  // A claim from before a fork belongs to a thread that this process does not have.
  if (holder != 0 && (holder ^ mine) >> generation_shift == 0) return false;
  return claim.compare_exchange_strong(holder, mine, std::memory_order_acquire);
}

bool PendingNode::is_claimed_by_this_thread() const noexcept { return claim == claim_token(); }

Device device_of(const Handle& value) { return device_of(*value.get()->device); }

Handle to_device(const Handle& value, const Device& device) {
  if (device_of(value) == device) return value;
  Handle source = value;
  Handle moved = runtime::record(ir::op::Reshape{}, value.get()->type, {&source, 1});
  moved.get()->device = &state_of(device);
  moved.get()->placement = Placement::fixed;
  return moved;
}

namespace runtime {

[[gnu::flatten]] Handle make_node(ir::Operation&& operation, const ir::Type& type,
                                  std::span<Handle> operands) {
  Handle handle = make(std::move(operation), type.dtype, type.shape, type.count(), operands);
  PendingNode& node = *handle.get();
  node.traced |= std::holds_alternative<ir::op::Parameter>(node.operation);
  if (std::holds_alternative<ir::op::Concatenate>(node.operation)) {
    for (const Handle& part : node.operands.handles()) {
      if (!part.get()->is_stored()) node.joins = std::max(node.joins, part.get()->joins);
    }
    ++node.joins;
  }
  return handle;
}

Handle record(ir::Operation operation, const ir::Type& type, std::span<Handle> operands) {
  Handle handle = make_node(std::move(operation), type, operands);
  const std::span<const Handle> edges = handle.get()->operands.handles();
  if (std::ranges::any_of(edges, is_followed)) Tape::note(handle, edges);
  return handle;
}

template <std::size_t arity>
[[gnu::flatten]] Handle record(ir::op::Map map, DType dtype, const PendingNode& widest,
                               std::span<Handle, arity> operands) {
  bool is_taped = false;
#pragma GCC unroll 3
  for (const Handle& operand : operands) is_taped |= is_followed(operand);
  Handle handle = make(map, dtype, widest.type.shape, widest.count, operands);
  if (is_taped) Tape::note(handle, handle.get()->operands.handles());
  return handle;
}
template Handle record(ir::op::Map, DType, const PendingNode&, std::span<Handle, 1>);
template Handle record(ir::op::Map, DType, const PendingNode&, std::span<Handle, 2>);
template Handle record(ir::op::Map, DType, const PendingNode&, std::span<Handle, 3>);

[[gnu::flatten]] Handle record(ir::Literal scalar) {
  return make(ir::op::Scalar{.value = scalar}, scalar.dtype, Shape(), 1, std::span<Handle, 0>());
}

Handle from_storage(const ir::Type& type, DeviceState& device, Storage storage) {
  Handle handle(new (Recorder::of_this_thread().allocate())
                    PendingNode(ir::op::Input{}, type.dtype, type.shape, type.count()));
  PendingNode& node = *handle.get();
  node.device = &device;
  node.storage = std::move(storage);
  node.stored.store(true, relaxed);
  return handle;
}

}  // namespace runtime
}  // namespace kiln::detail
