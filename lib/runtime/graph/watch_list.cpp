#include "runtime/graph/watch_list.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/graph/node.hpp"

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

WatchList::Review::Review(WatchList& list) {
  const std::scoped_lock guard(list.lock_);
  if (list.reviewer_ == fork_generation + 1) return;
  nodes_.reserve(list.size_);
  list.reviewer_ = fork_generation + 1;
  list_ = &list;
  for (PendingNode* node = list.newest_; node != nullptr; node = node->previous) {
    if (!try_own(*node)) continue;
    list.unlink(*node);
    nodes_.emplace_back(node);
  }
  std::ranges::reverse(nodes_);
}

WatchList::Review::~Review() {
  if (began()) list_->reviewer_ = 0;
}

void WatchList::unlink(PendingNode& node) noexcept {
  if (node.previous != nullptr) node.previous->next = node.next;
  (node.next != nullptr ? node.next->previous : newest_) = node.previous;
  --size_;
}

}  // namespace kiln::detail::runtime
