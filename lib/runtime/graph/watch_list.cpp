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

// A list is made on first use and, like its device and its lock, is never destroyed.
WatchList& WatchList::of(const DeviceState& device) {
  static constinit std::atomic<WatchList*> first = nullptr;
  for (std::atomic<WatchList*>* link = &first;;) {
    WatchList* list = link->load();
    if (list == nullptr) {
      auto* added = new WatchList(device);
      if (link->compare_exchange_strong(list, added)) return *added;
    }
    if (list->device_ == &device) return *list;
    link = &list->next_;
  }
}

void WatchList::add(PendingNode& node) {
  WatchList& list = of(*node.device);
  const std::scoped_lock guard(list.lock_);
  if (is_watched(node)) return;
  node.previous = std::exchange(list.newest_, &node);
  node.next = nullptr;
  if (node.previous != nullptr) node.previous->next = &node;
  node.references += PendingNode::watched;
  ++list.size_;
}

[[gnu::noinline]] bool WatchList::remove(PendingNode& node) noexcept {
  if (!is_watched(node)) return false;
  WatchList& list = of(*node.device);
  const std::scoped_lock guard(list.lock_);
  if (!is_watched(node)) return false;
  list.unlink(node);
  node.references -= PendingNode::watched;
  return true;
}

WatchList::Review::Review(const DeviceState& device) {
  WatchList& list = of(device);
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
