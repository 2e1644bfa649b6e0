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

constinit thread_local std::uint64_t last_serial = 0;

/// Names this thread and this process.
std::uint64_t claim_token() {
  const std::uint64_t generation = runtime::fork_generation.load(relaxed);
  return (generation << generation_shift) |
         (pthread_self() % (std::uint64_t{1} << generation_shift));
}

/// The memory of a thread's dead nodes. `malloc` keeps only seven of this size at hand.
class SpareNodes {
 public:
  ~SpareNodes() {
    while (void* memory = take()) ::operator delete(memory);
  }
  void* take() {
    if (size_ == 0) return nullptr;
    ASAN_UNPOISON_MEMORY_REGION(spares_[size_ - 1], sizeof(PendingNode));
    return spares_[--size_];
  }
  bool keep(void* memory) {
    if (size_ == spares_.size()) return false;
    ASAN_POISON_MEMORY_REGION(memory, sizeof(PendingNode));
    spares_[size_++] = memory;
    return true;
  }

 private:
  std::size_t size_ = 0;
  std::array<void*, 2048> spares_;  // enough for the turns of a loop that are rolled at once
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

/// What a new node takes from its operands: its device, and what the cutter looks at.
class Summary {
 public:
  void add(const PendingNode& operand) {
    const Placement placement = operand.placement.load(relaxed);
    if (placement > strongest_ || !any_) {
      strongest_ = placement;
      device_ = operand.device;
    } else if (placement == strongest_ && operand.device != device_) {
      device_ = nullptr;
    }
    any_ = true;
    traced_ |= operand.traced;
    sites_ = (sites_ * 31) + operand.site;
    if (operand.is_stored()) {
      core_count_ = std::max(core_count_, operand.count);
      return;
    }
    core_count_ = std::max(core_count_, operand.core_count);
    depth_ = std::max(depth_, operand.depth.load(relaxed));
    size_ += operand.size.load(relaxed);
    failures_ = std::max(failures_, operand.failures.load(relaxed));
    joins_ = std::max(joins_, operand.joins);
    serial_ = std::max(serial_, operand.serial);
    due_ = std::max(due_, operand.loop.due.load(relaxed));
    has_siblings_ |= operand.loop.has_siblings.load(relaxed);
  }

  void apply_to(PendingNode& node) const {
    constexpr std::uint64_t saturated = 1 << 30;
    const bool generated = strongest_ == Placement::scalar && !node.type.shape.empty();
    node.placement.store(generated ? Placement::generated : strongest_, relaxed);
    node.traced = traced_ || std::holds_alternative<ir::op::Parameter>(node.operation);
    node.failures.store(failures_, relaxed);
    if (std::holds_alternative<ir::op::Concatenate>(node.operation)) node.joins = joins_ + 1;
    std::uint64_t& clock = last_serial;
    node.serial = clock = std::max(clock, serial_) + 1;
    node.loop.due.store(due_, relaxed);
    node.loop.has_siblings.store(has_siblings_, relaxed);
    node.depth.store(depth_ + 1, relaxed);
    node.size.store(static_cast<std::uint32_t>(std::min(size_ + 1, saturated)), relaxed);
    node.site = (sites_ << 8) + kind_of(node.operation);  // the fifth level falls off the top
    if (core_count_ > 1) node.core_count = std::min(node.count, core_count_);
    node.device = device_ != nullptr ? device_ : &state_of(current_device());
  }

 private:
  bool any_ = false, traced_ = false, has_siblings_ = false;
  Placement strongest_ = Placement::scalar;
  DeviceState* device_ = nullptr;  // of the operands with the strongest say, unless they are apart
  std::uint8_t failures_ = 0, joins_ = 0;
  std::uint32_t depth_ = 0, sites_ = 0;
  std::uint64_t size_ = 0, serial_ = 0, due_ = 0;
  std::int64_t core_count_ = 0;
};

}  // namespace

void retain(PendingNode* node) noexcept {
  node->references.fetch_add(PendingNode::one_reference, relaxed);
}

[[gnu::flatten]] void release(PendingNode* node) noexcept {
  if (!drop(*node)) return;
  SpareNodes* spares = runtime::PerThread<SpareNodes>::get();
  node->next = nullptr;
  while (node != nullptr) {
    PendingNode* dead = std::exchange(node, node->next);
    for (Handle& edge : dead->operands.handles()) {
      PendingNode* operand = edge.detach();
      if (drop(*operand)) operand->next = std::exchange(node, operand);
    }
    std::destroy_at(dead);
    if (spares == nullptr || !spares->keep(dead)) ::operator delete(dead);
  }
}

void* PendingNode::operator new(std::size_t bytes) {
  SpareNodes* spares = runtime::PerThread<SpareNodes>::get();
  void* memory = spares != nullptr ? spares->take() : nullptr;
  return memory != nullptr ? memory : ::operator new(bytes);
}

void PendingNode::operator delete(void* memory) noexcept {
  SpareNodes* spares = runtime::PerThread<SpareNodes>::get();
  if (spares == nullptr || !spares->keep(memory)) ::operator delete(memory);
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

Handle make_node(ir::Operation&& operation, const ir::Type& type, std::span<Handle> operands) {
  Handle handle(new PendingNode(std::move(operation), type));
  PendingNode& node = *handle.get();
  Summary summary;
  for (const Handle& operand : operands) summary.add(*operand.get());
  summary.apply_to(node);
  node.operands.assign(operands);
  return handle;
}

[[gnu::flatten]] Handle record(ir::Operation operation, const ir::Type& type,
                               std::span<Handle> operands) {
  Handle handle = make_node(std::move(operation), type, operands);
  const std::span<const Handle> edges = handle.get()->operands.handles();
  const auto is_followed = [](const Handle& x) { return x.get()->tape.load(relaxed) != nullptr; };
  if (std::ranges::any_of(edges, is_followed)) Tape::note(handle, edges);
  return handle;
}

Handle from_storage(const ir::Type& type, DeviceState& device, Storage storage) {
  Handle handle(new PendingNode(ir::op::Input{}, type));
  PendingNode& node = *handle.get();
  node.device = &device;
  node.storage = std::move(storage);
  node.stored.store(true, relaxed);
  return handle;
}

}  // namespace runtime
}  // namespace kiln::detail
