#include "runtime/evaluate/snapshot.hpp"

#include <ranges>
#include <utility>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/graph/watch_list.hpp"

namespace kiln::detail::runtime {
namespace {

void let_go(PendingNode& node, bool watched) noexcept {
  if (watched) WatchList::add(node);
  node.unclaim();
}

}  // namespace

std::size_t Snapshot::Index::position(const PendingNode* node) const {
  const std::size_t mask = cells_.size() - 1;
  std::size_t i = ((reinterpret_cast<std::uintptr_t>(node) * 0x9e3779b97f4a7c15) >> 32) & mask;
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

bool Snapshot::try_take(std::span<const Handle> roots, const DeviceState* device) {
  device_ = device;
  for (const Handle& root : roots) {
    if (root.get()->traced) {
      fail<ValueError>(
          "a lambda's parameter has no value to read: the function is recorded once, to be applied "
          "to many values, so it allows lazy operations only");
    }
    if (!walk(root.get())) {
      clear();
      return false;
    }
    entries_[visited_.back()].root = true;
  }
  for (Entry& entry : entries_) entry.external |= entry.node->has_more_references_than(entry.uses);
  return true;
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
  for (const Entry& entry : entries_) {
    if (entry.claimed) let_go(*entry.node, entry.watched);
  }
  for (const Frame& frame : std::views::reverse(path_)) {
    if (frame.claimed) let_go(*frame.node, frame.watched);
  }
  entries_.clear();
  edges_.clear();
  path_.clear();
  visited_.clear();
  index_.clear();
  foreign_.clear();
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
  if (node->device != device_ && device_ != nullptr && node->placement == Placement::fixed) {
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
  for (std::size_t i = first_visited; i < visited_.size(); ++i) edges_.push_back(visited_[i]);
  visited_.resize(first_visited);

  Entry& entry = add(frame.node, frame.claimed);
  entry.first_operand = first_operand;
  entry.operand_count = frame.next_operand;
  entry.claimed = frame.claimed;
  entry.watched = frame.watched;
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
