#include "runtime/evaluate/timeline.hpp"

namespace kiln::detail::runtime {
namespace {

/// A tape needs the nodes of every turn, and a user's function is called as it was recorded.
bool can_be_rolled(const PendingNode& node, const DeviceState& device) {
  return node.device == &device && node.tape.load(std::memory_order_relaxed) == nullptr &&
         node.definitions.empty() && !std::holds_alternative<ir::op::Series>(node.operation);
}

}  // namespace

void Timeline::build(const Snapshot& snapshot, const DeviceState& device) {
  snapshot_ = &snapshot;
  const std::span<const Entry> entries = snapshot.entries();
  serials_.clear();
  for (ir::NodeId id = 0; id < entries.size(); ++id) {
    if (!entries[id].input) serials_.emplace_back(entries[id].node->serial, id);
  }
  std::ranges::sort(serials_);

  events_.clear();
  description_.clear();
  times_.assign(entries.size(), before_all);
  for (const auto& [serial, id] : serials_) {
    const PendingNode& node = *entries[id].node;
    const std::size_t first = description_.structure.size();
    // One that cannot be rolled is made unlike any other.
    const std::uint64_t tag = can_be_rolled(node, device)
                                  ? std::uint64_t{entries[id].operand_count} << 32
                                  : (std::uint64_t{id} << 32) | (1U << 24);
    description_.add(node.operation, node.type, tag);
    times_[id] = size();
    events_.push_back({description_.structure[first], id,
                       static_cast<std::uint32_t>(description_.structure.size()),
                       static_cast<std::uint32_t>(description_.numbers.size()),
                       description_.structure.size() == first + 1});
  }
}

}  // namespace kiln::detail::runtime
