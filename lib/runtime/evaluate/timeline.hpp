#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "passes/generalize/description.hpp"
#include "runtime/evaluate/snapshot.hpp"

namespace kiln::detail::runtime {

/// Whether it can be the sign of a loop that is worth rolling: it has starts that may move from
/// turn to turn, or a variable outside the snapshot may be moving over it.
inline bool hints_at_loop(const Entry& entry) {
  return !entry.input && (entry.external || passes::has_starts(entry.node->operation));
}

/// The pending nodes of a snapshot in the order in which they were recorded. In that order the
/// turns of a C++ loop follow each other, whatever depends on what.
class Timeline {
 public:
  /// A position in that order.
  using Time = std::int32_t;
  /// The time of a stored value.
  static constexpr Time before_all = INT32_MIN / 2;

  void build(const Snapshot& snapshot, const DeviceState& device);

  [[nodiscard]] Time size() const { return static_cast<Time>(events_.size()); }
  [[nodiscard]] Time time_of(ir::NodeId id) const { return times_[id]; }
  [[nodiscard]] const Entry& entry_of(ir::NodeId id) const { return snapshot_->entries()[id]; }
  [[nodiscard]] const Entry& entry(Time time) const { return entry_of(events_[time].id); }
  [[nodiscard]] PendingNode& node(Time time) const { return *entry(time).node; }
  [[nodiscard]] std::span<const ir::NodeId> operands(Time time) const {
    return snapshot_->operands(entry(time));
  }

  /// The parts of the description of the nodes in [first, last).
  [[nodiscard]] std::span<const std::uint64_t> structure(Time first, Time last) const {
    return {description_.structure.data() + words_before(first),
            events_[last - 1].words - words_before(first)};
  }
  [[nodiscard]] std::span<const std::int64_t> numbers(Time first, Time last) const {
    return {description_.numbers.data() + numbers_before(first),
            events_[last - 1].numbers - numbers_before(first)};
  }
  /// Whether two nodes could be the same one of two turns, as far as they alone can say.
  [[nodiscard]] bool are_alike(Time a, Time b) const {
    return events_[a].head == events_[b].head &&
           (events_[a].is_short || std::ranges::equal(structure(a, a + 1), structure(b, b + 1)));
  }

 private:
  struct Event {
    std::uint64_t head = 0;  ///< the first word of its structure
    ir::NodeId id = 0;
    std::uint32_t words = 0, numbers = 0;  ///< of the description, up to its end
    bool is_short = false;                 ///< it has no other word
  };

  [[nodiscard]] std::uint32_t words_before(Time time) const {
    return time > 0 ? events_[time - 1].words : 0;
  }
  [[nodiscard]] std::uint32_t numbers_before(Time time) const {
    return time > 0 ? events_[time - 1].numbers : 0;
  }

  const Snapshot* snapshot_ = nullptr;
  std::vector<std::pair<std::uint64_t, ir::NodeId>> serials_;
  std::vector<Event> events_;
  std::vector<Time> times_;  // by entry
  passes::Description description_;
};

}  // namespace kiln::detail::runtime
