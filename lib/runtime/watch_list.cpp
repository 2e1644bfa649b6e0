#include "runtime/watch_list.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/node.hpp"

namespace kiln::detail::runtime {
namespace {

bool is_watched(const PendingNode& node) { return (node.references & PendingNode::watched) != 0; }

/// Turns the list's mark into a reference, unless the node is already being destroyed.
bool try_own(PendingNode& node) {
  std::uint64_t seen = node.references;
  while (seen != PendingNode::watched) {
    const std::uint64_t owned = seen - PendingNode::watched + PendingNode::one_reference;
    if (node.references.compare_exchange_weak(seen, owned)) return true;
  }
  return false;
}

}  // namespace

void WatchList::add(PendingNode& node) noexcept {
  const std::scoped_lock guard(lock_);
  if (is_watched(node)) return;
  node.previous = std::exchange(newest_, &node);
  node.next = nullptr;
  if (node.previous != nullptr) node.previous->next = &node;
  node.references += PendingNode::watched;
  ++size_;
}

bool WatchList::remove(PendingNode& node) noexcept {
  if (!is_watched(node)) return false;
  const std::scoped_lock guard(lock_);
  if (!is_watched(node)) return false;
  unlink(node);
  node.references -= PendingNode::watched;
  return true;
}

std::vector<Handle> WatchList::take() {
  std::vector<Handle> nodes;
  const std::scoped_lock guard(lock_);
  nodes.reserve(size_);
  for (PendingNode* node = newest_; node != nullptr; node = node->previous) {
    if (!try_own(*node)) continue;
    unlink(*node);
    nodes.emplace_back(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void WatchList::unlink(PendingNode& node) noexcept {
  if (node.previous != nullptr) node.previous->next = node.next;
  (node.next != nullptr ? node.next->previous : newest_) = node.previous;
  --size_;
}

}  // namespace kiln::detail::runtime
