#include "runtime/node.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "runtime/device_state.hpp"
#include "runtime/pending.hpp"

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

/// Drops one reference, and says whether it was the last.
bool drop(PendingNode& node) noexcept {
  if (!node.has_more_references_than(1)) return true;
  const std::uint64_t left = node.references -= PendingNode::one_reference;
  if (left == PendingNode::watched) node.device->watched.remove(node);
  return left < PendingNode::one_reference;
}

void place(PendingNode& node) {
  Placement strongest = Placement::scalar;
  DeviceState* device = nullptr;
  bool apart = false;
  for (const Handle& edge : node.operands.handles()) {
    const PendingNode* operand = edge.get();
    const Placement placement = operand->placement.load(relaxed);
    if (device == nullptr || placement > strongest) {
      strongest = placement;
      device = operand->device;
      apart = false;
    } else if (placement == strongest && operand->device != device) {
      apart = true;
    }
  }
  if (strongest == Placement::scalar && !node.type.shape.empty()) strongest = Placement::generated;
  node.placement.store(strongest, relaxed);
  node.device = device == nullptr || apart ? &current_device().state() : device;
}

std::uint32_t kind_of(const ir::Operation& operation) {
  const auto* map = std::get_if<ir::op::Map>(&operation);
  return map != nullptr ? 32 + static_cast<std::uint32_t>(map->op) : operation.index();
}

/// Gathers what the limits on laziness need to know of the graph below a node.
void summarise(PendingNode& node) {
  constexpr std::uint32_t saturated = 1 << 30;
  std::uint32_t depth = 0;
  std::uint32_t size = 0;
  std::uint32_t sites = 0;
  std::int64_t core_count = 0;
  for (const Handle& edge : node.operands.handles()) {
    const PendingNode* operand = edge.get();
    node.traced |= operand->traced;
    sites = (sites * 31) + operand->site;
    if (operand->is_stored()) {
      core_count = std::max(core_count, operand->count);
      continue;
    }
    core_count = std::max(core_count, operand->core_count);
    depth = std::max(depth, operand->depth.load(relaxed));
    size = std::min(size + operand->size.load(relaxed), saturated);
  }
  node.depth.store(depth + 1, relaxed);
  node.size.store(size + 1, relaxed);
  node.site = (sites << 8) + kind_of(node.operation);  // the fifth level falls off the top
  if (core_count > 1) node.core_count = std::min(node.count, core_count);
}

}  // namespace

void retain(PendingNode* node) noexcept {
  node->references.fetch_add(PendingNode::one_reference, relaxed);
}

void release(PendingNode* node) noexcept {
  if (!drop(*node)) return;
  node->next = nullptr;
  while (node != nullptr) {
    const std::unique_ptr<PendingNode> dead(std::exchange(node, node->next));
    for (Handle& edge : dead->operands.handles()) {
      PendingNode* operand = edge.detach();
      if (drop(*operand)) operand->next = std::exchange(node, operand);
    }
  }
}

bool PendingNode::try_claim() noexcept {
  const std::uint64_t mine = claim_token();
  std::uint64_t holder = claim.load(relaxed);
  // A claim from before a fork belongs to a thread that this process does not have.
  if (holder != 0 && (holder ^ mine) >> generation_shift == 0) return false;
  return claim.compare_exchange_strong(holder, mine, std::memory_order_acquire);
}

bool PendingNode::is_claimed_by_this_thread() const noexcept { return claim == claim_token(); }

Device device_of(const Handle& value) { return Device(*value.get()->device); }

Handle to_device(const Handle& value, const Device& device) {
  if (device_of(value) == device) return value;
  Handle source = value;
  Handle moved = runtime::record(ir::op::Reshape{}, value.get()->type, {&source, 1});
  moved.get()->device = &device.state();
  moved.get()->placement = Placement::fixed;
  return moved;
}

namespace runtime {

Handle record(ir::Operation operation, const ir::Type& type, std::span<Handle> operands) {
  Handle handle(new PendingNode(std::move(operation), type));
  PendingNode& node = *handle.get();
  node.traced = std::holds_alternative<ir::op::Parameter>(node.operation);
  node.operands.assign(operands);
  place(node);
  summarise(node);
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

const ir::Type& type_of(const Handle& value) { return value.get()->type; }
bool is_traced(const Handle& value) { return value.get()->traced; }
const ir::Operation& operation_of(const Handle& traced) { return traced.get()->operation; }
std::span<const Handle> operands_of(const Handle& traced) {
  return traced.get()->operands.handles();
}

}  // namespace runtime
}  // namespace kiln::detail
