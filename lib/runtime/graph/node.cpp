#include "runtime/graph/node.hpp"

#include <pthread.h>

#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/recorder.hpp"
#include "runtime/graph/watch_list.hpp"

namespace kiln::detail {
namespace {

using runtime::Placement;
using runtime::Recorder;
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
  if (left == PendingNode::watched) runtime::WatchList::remove(node);
  return left < PendingNode::one_reference;
}

/// Moves from the handles, and adds the nodes whose last references they were to a list.
[[gnu::always_inline]] inline void drop(std::span<Handle> values, PendingNode*& dead) noexcept {
  for (Handle& value : values) {
    PendingNode* node = value.detach();
    if (drop(*node)) node->next = std::exchange(dead, node);
  }
}

/// Whether its destructor would have nothing to do, as for most temporaries of an expression.
bool owns_nothing(const PendingNode& node) {
  const bool is_plain = std::holds_alternative<ir::op::Map>(node.operation) ||
                        std::holds_alternative<ir::op::Scalar>(node.operation);
  return is_plain && !node.stored.load(relaxed) && !node.label;
}

}  // namespace

void retain(PendingNode* node) noexcept {
  node->references.fetch_add(PendingNode::one_reference, relaxed);
}

/// Destroys a list of nodes, which `next` links, and those that only they refer to.
[[gnu::noinline]] static void destroy(PendingNode* node) noexcept {
  Recorder& recorder = Recorder::of_this_thread();
  while (node != nullptr) {
    PendingNode* dead = std::exchange(node, node->next);
    drop(dead->operands.handles(), node);
    if (!owns_nothing(*dead)) std::destroy_at(dead);
    recorder.deallocate(dead);
  }
}

void release(PendingNode* node) noexcept {
  if (!drop(*node)) return;
  node->next = nullptr;
  destroy(node);
}

void runtime::release(std::span<Handle> values) noexcept {
  PendingNode* dead = nullptr;
  drop(values, dead);
  if (dead != nullptr) destroy(dead);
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

}  // namespace kiln::detail
