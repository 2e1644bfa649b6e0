#include "runtime/evaluate/snapshot.hpp"

#include <ranges>
#include <utility>

#include <algorithm>
#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/watch_list.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr std::size_t most_retraced = 128;
constexpr std::uint32_t no_edge = UINT32_MAX;

std::uint64_t scrambled(const PendingNode* node) {
  return (reinterpret_cast<std::uintptr_t>(node) * 0x9e3779b97f4a7c15) >> 32;
}

void let_go(PendingNode& node, bool watched) noexcept {
  if (watched) WatchList::add(node);
  node.unclaim();
}

}  // namespace

std::size_t Snapshot::Index::position(const PendingNode* node) const {
  const std::size_t mask = cells_.size() - 1;
  std::size_t i = scrambled(node) & mask;
  while (cells_[i].node != nullptr && cells_[i].node != node) i = (i + 1) & mask;
  return i;
}

const ir::NodeId* Snapshot::Index::find(const PendingNode* node) const {
  const Cell& cell = cells_[position(node)];
  return cell.node != nullptr ? &cell.id : nullptr;
}

void Snapshot::Index::insert(const PendingNode* node, ir::NodeId id) {
  if (2 * filled_.size() >= cells_.size()) {
    const std::vector<Cell> old = std::exchange(cells_, std::vector<Cell>(4 * cells_.size()));
    for (std::size_t& i : filled_) {
      const Cell& cell = old[i];
      i = position(cell.node);
      cells_[i] = cell;
    }
  }
  cells_[filled_.emplace_back(position(node))] = {node, id};
}

void Snapshot::Index::clear() noexcept {
  for (const std::size_t i : filled_) cells_[i].node = nullptr;
  filled_.clear();
}

// Readers come before their operands here, so each entry has its node by its turn.
bool Snapshot::retrace(std::span<const Handle> roots) {
  for (std::size_t i = 0; i < roots.size(); ++i) entries_[visited_[i]].node = roots[i].get();
  for (std::size_t i = 0; i + 1 < roots.size(); ++i) {
    if (entries_[visited_[i]].node != roots[i].get()) return false;
  }
  // Two entries must not be one node. The second claim of a pending one fails, and inputs are
  // compared if they meet in this filter.
  std::uint64_t seen = 0;
  for (Entry& entry : std::views::reverse(entries_)) {
    const PendingNode* node = entry.node;
    if (!entry.input) {
      if (!retrace(entry)) return false;
      continue;
    }
    if (!node->is_stored() || !node->storage.buffer) return false;
    entry.external = node->has_more_references_than(entry.uses);
    if (!entry.external) continue;
    const std::uint64_t bit = std::uint64_t{1} << (scrambled(node) % 64);
    if ((seen & bit) != 0 && std::count_if(&entry, std::to_address(entries_.end()),
                                           [&](auto& it) { return it.node == node; }) > 1) {
      return false;
    }
    seen |= bit;
  }
  return true;
}

bool Snapshot::retrace(Entry& entry) {
  PendingNode& node = *entry.node;
  entry.external = false;
  // The references are read first: until they are known to be one, another thread may store it.
  const bool is_shared = entry.root || node.has_more_references_than(1);
  if (node.is_stored() || is_foreign(node) || (is_shared && !claim(entry))) return false;
  const std::span<const Handle> handles = node.operands.handles();
  if (handles.size() != entry.operand_count) return false;
  Entry* const entries = entries_.data();
  const ir::NodeId* const edges = edges_.data();
  std::uint32_t edge = entry.first_operand + entry.operand_count;
  for (const Handle& handle : std::views::reverse(handles)) {
    Entry& operand = entries[edges[--edge]];
    if (operand.last_edge == edge) {
      operand.node = handle.get();
    } else if (operand.node != handle.get()) {
      return false;
    }
  }
  return true;
}

bool Snapshot::claim(Entry& entry) {
  PendingNode& node = *entry.node;
  if (!node.try_claim()) return false;
  claims_.push_back(static_cast<ir::NodeId>(&entry - entries_.data()));
  entry.claimed = true;
  if (node.is_stored()) return false;
  entry.watched = WatchList::remove(node);
  entry.external = node.has_more_references_than(entry.uses);
  return true;
}

bool Snapshot::try_take(std::span<const Handle> roots, const DeviceState* device) {
  device_ = device;
  if (std::ranges::any_of(roots, is_traced)) {
    fail<ValueError>(
        "a lambda's parameter has no value to read: the function is recorded once, to be applied "
        "to many values, so it allows lazy operations only");
  }
  if (has_edges_ && roots.size() == visited_.size()) {
    if (retrace(roots)) return true;
    clear();
  }
  has_edges_ = false;
  has_edges_ = search(roots);
  if (!has_edges_) clear();
  return has_edges_;
}

void Snapshot::disown_roots(std::size_t count) {
  for (const ir::NodeId root : roots().first(count)) --entries_[root].uses;
  has_edges_ &= count == 0;
}

[[gnu::noinline]] bool Snapshot::search(std::span<const Handle> roots) {
  entries_.clear();
  edges_.clear();
  visited_.clear();
  index_.clear();
  for (const Handle& root : roots) {
    if (!walk(root.get())) return false;
    entries_[visited_.back()].root = true;
  }
  for (Entry& entry : entries_) entry.external |= entry.node->has_more_references_than(entry.uses);
  for (const ir::NodeId root : visited_) entries_[root].last_edge = no_edge;
  claims_.reserve(entries_.size());  // so that a later claim cannot be lost for want of memory
  return true;
}

bool Snapshot::is_foreign(const PendingNode& node) const {
  return node.device != device_ && device_ != nullptr && node.placement == Placement::fixed;
}

void Snapshot::take(std::span<const Handle> roots, const DeviceState* device) {
  for (Backoff backoff; !try_take(roots, device); backoff.wait()) {
    if (blocked_by_this_thread_) {
      fail<ValueError>(
          "a custom_op's function read a tensor that is being computed with its result");
    }
  }
}

void Snapshot::clear() noexcept {
  // Operands go first: once a node is let go, another thread may store it and free them.
  if (claims_.size() > 1) std::ranges::sort(claims_);
  for (const ir::NodeId id : claims_) {
    Entry& entry = entries_[id];
    let_go(*entry.node, entry.watched);
    entry.claimed = entry.watched = false;
  }
  claims_.clear();
  for (; !path_.empty(); path_.pop_back()) {
    if (path_.back().claimed) let_go(*path_.back().node, path_.back().watched);
  }
  foreign_.clear();
  // The filter of `retrace` is for a few inputs, and a large graph's search is a small part of it.
  has_edges_ &= entries_.size() <= most_retraced;
}

[[gnu::flatten]] bool Snapshot::walk(PendingNode* root) {
  if (!enter(root)) return false;
  while (!path_.empty()) {
    Frame& frame = path_.back();
    const std::span<Handle> operands = frame.node->operands.handles();
    if (frame.next_operand == operands.size()) {
      leave();
    } else if (!enter(operands[frame.next_operand++].get())) {
      return false;
    }
  }
  return true;
}

bool Snapshot::enter(PendingNode* node) {
  const bool shared = path_.empty() || node->has_more_references_than(1);
  if (const ir::NodeId* id = shared ? index_.find(node) : nullptr) {
    ++entries_[*id].uses;
    visited_.push_back(*id);
    return true;
  }
  if (node->is_stored()) {
    add_input(node, shared);
    return true;
  }
  if (is_foreign(*node)) {
    foreign_.push_back(share(node));
    add(node, shared).input = true;
    return true;
  }
  Frame& frame = path_.emplace_back();
  frame.node = node;
  if (!shared) return true;
  if (!node->try_claim()) {
    blocked_by_this_thread_ = node->is_claimed_by_this_thread();
    return false;
  }
  if (node->is_stored()) {  // by the thread that has just let go of it
    node->unclaim();
    path_.pop_back();
    add_input(node, shared);
    return true;
  }
  frame.claimed = true;
  frame.watched = WatchList::remove(*node);
  return true;
}

void Snapshot::leave() {
  const Frame frame = path_.back();
  const auto first_operand = static_cast<std::uint32_t>(edges_.size());
  const std::size_t first_visited = visited_.size() - frame.next_operand;
  for (std::size_t i = first_visited; i < visited_.size(); ++i) {
    entries_[visited_[i]].last_edge = static_cast<std::uint32_t>(edges_.size());
    edges_.push_back(visited_[i]);
  }
  visited_.resize(first_visited);

  Entry& entry = add(frame.node, frame.claimed);
  entry.first_operand = first_operand;
  entry.operand_count = frame.next_operand;
  entry.claimed = frame.claimed;
  entry.watched = frame.watched;
  if (frame.claimed) claims_.push_back(visited_.back());
  path_.pop_back();
}

void Snapshot::add_input(PendingNode* node, bool shared) {
  if (node->storage.buffer) {
    add(node, shared).input = true;
    return;
  }
  // A stored tuple stands for the result that is being taken from it, and keeps that alive.
  const auto& result = std::get<ir::op::Result>(path_.back().node->operation);
  Entry& entry = add(node->operands.handles()[result.index].get(), false);
  entry.input = entry.external = true;
}

Entry& Snapshot::add(PendingNode* node, bool shared) {
  const auto id = static_cast<ir::NodeId>(entries_.size());
  if (shared) index_.insert(node, id);
  visited_.push_back(id);
  Entry& entry = entries_.emplace_back();
  entry.node = node;
  entry.uses = 1;
  return entry;
}

}  // namespace kiln::detail::runtime
