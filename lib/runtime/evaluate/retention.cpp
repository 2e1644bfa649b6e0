#include "runtime/evaluate/retention.hpp"

#include <algorithm>
#include <bit>

#include "kiln/options.hpp"
#include "runtime/evaluate/batches.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;

/// A value is small beside this many times its bytes of traffic.
constexpr std::int64_t small_ratio = 8;
/// With this many rows, a device is kept busy even if each row is summed serially.
constexpr std::int64_t many_rows = 4096;

bool is_orphan(const Entry& entry) {
  if (!entry.input || entry.held || entry.root) return false;
  const Buffer& buffer = *entry.node->storage.buffer;
  return !buffer.is_borrowed() && buffer.has_one_owner();
}

/// Whether the order in which elements are combined can show in the result.
bool depends_on_order(ir::Combiner combiner, DType dtype) {
  using enum ir::Combiner;
  if (combiner == custom) return true;
  return (is_float(dtype) || is_complex(dtype)) &&
         (combiner == sum || combiner == prod || combiner == deviation || combiner == recurrence);
}

/// The choice for a snapshot in which some pending values are held.
class Retention {
 public:
  explicit Retention(Snapshot& snapshot)
      : snapshot_(snapshot),
        entries_(snapshot.entries()),
        inputs_(snapshot),
        traffic_(inputs_.total()),
        credit_(inputs_.total_orphans()) {
    for (const Entry& entry : entries_) {
      if (entry.root) traffic_ += entry.node->bytes();
    }
  }

  void choose() {
    find_successors();
    // Users come before their operands, so that storing a value spares all that is below it.
    for (auto id = static_cast<ir::NodeId>(entries_.size()); id-- > 0;) {
      Entry& entry = entries_[id];
      entry.survives |= entry.held;
      if (entry.input || entry.output || !entry.survives) continue;
      entry.output = must_store(id) || (entry.held && is_worth_storing(id));
      if (entry.output) continue;
      const auto operands = snapshot_.operands(entry);
      for (const ir::NodeId operand : operands) entries_[operand].survives = true;
      // Whoever holds a view holds what it shows.
      if (entry.held && ir::is_view(entry.node->operation)) entries_[operands[0]].held = true;
    }
  }

 private:
  /// Finds the values that build on one that was held and left pending, and is now let go. That is
  /// a loop's variable, whose whole history would otherwise be computed again on every turn.
  void find_successors() {
    for (const Entry& entry : entries_) {
      successor_.push_back(std::ranges::any_of(snapshot_.operands(entry), [&](ir::NodeId id) {
        const Entry& operand = entries_[id];
        if (operand.input || operand.held || operand.root) return false;
        return operand.node->left_pending || successor_[id];
      }));
    }
  }

  /// For a value that may be asked for again: whether it must not be computed twice.
  bool must_store(ir::NodeId id) {
    Entry& entry = entries_[id];
    const PendingNode& node = *entry.node;
    const bool large = node.bytes() > inputs_.below(id);
    if (const auto* reduce = std::get_if<op::Reduce>(&node.operation)) {
      if (reduce->in_order) return false;
      if (!large || node.count < many_rows) return true;
      entry.in_order = depends_on_order(reduce->combiner, node.type.dtype);
      return false;
    }
    if (const auto* scan = std::get_if<op::Scan>(&node.operation)) {
      if (scan->in_order || !depends_on_order(scan->combiner, node.type.dtype)) return false;
      const std::int64_t length = std::max<std::int64_t>(node.type.shape[scan->axis], 1);
      entry.in_order =
          (large || node.bytes() > traffic_ / small_ratio) && node.count / length >= many_rows;
      return !entry.in_order;
    }
    // These are written to memory in any case.
    return std::holds_alternative<op::Scatter>(node.operation) ||
           std::holds_alternative<op::Sort>(node.operation) || ir::is_product(node.operation) ||
           std::holds_alternative<op::External>(node.operation);
  }

  bool is_worth_storing(ir::NodeId id) {
    Entry& entry = entries_[id];
    const PendingNode& node = *entry.node;
    if (entry.operand_count == 0 || ir::is_view(node.operation) || entry.in_order) return false;
    const std::int64_t bytes = node.bytes();
    if (bytes <= inputs_.below(id) / small_ratio) return true;
    if (bytes <= std::min(inputs_.orphans_below(id), credit_)) {
      credit_ -= bytes;
      return true;
    }
    return successor_[id] && !node.is_inflated();
  }

  Snapshot& snapshot_;
  std::span<Entry> entries_;
  InputBytes inputs_;
  std::int64_t traffic_;
  std::int64_t credit_;  // bytes of orphans that no stored value has been set against
  std::vector<bool> successor_;
};

}  // namespace

void choose_outputs(Snapshot& snapshot, const DeviceState& device) {
  bool any_held = false;
  bool any_external = false;
  bool any_slice = false;
  for (Entry& entry : snapshot.entries()) {
    if (entry.input) continue;
    entry.output = entry.root;
    any_held |= entry.held && !entry.root && entry.operand_count != 0;
    any_external |= std::holds_alternative<op::External>(entry.node->operation);
    any_slice |= std::holds_alternative<op::Slice>(entry.node->operation);
  }
  if (any_slice && current_options().fuse) mark_batches(snapshot);
  if (any_held) Retention(snapshot).choose();
  // A user's function may throw every time, and must not take other results' inputs with it.
  if (any_external) return;
  for (Entry& entry : snapshot.entries()) {
    entry.donated =
        is_orphan(entry) && !entry.survives && entry.node->storage.buffer->device == &device;
  }
}

InputBytes::InputBytes(const Snapshot& snapshot) {
  groups_.reserve(snapshot.entries().size());
  std::size_t inputs = 0;
  for (const Entry& entry : snapshot.entries()) {
    std::uint64_t groups = 0;
    for (const ir::NodeId operand : snapshot.operands(entry)) groups |= groups_[operand];
    if (entry.input) {
      const std::size_t group = inputs++ % all_.size();
      groups = std::uint64_t{1} << group;
      all_[group] += entry.node->bytes();
      if (is_orphan(entry)) orphans_[group] += entry.node->bytes();
    }
    groups_.push_back(groups);
  }
}

std::int64_t InputBytes::sum(const BytesByGroup& bytes, std::uint64_t groups) {
  std::int64_t total = 0;
  for (; groups != 0; groups &= groups - 1) total += bytes[std::countr_zero(groups)];
  return total;
}

}  // namespace kiln::detail::runtime
