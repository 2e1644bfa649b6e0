#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// The bytes of the inputs below each node of a graph, with a shared input counted once. It is
/// exact up to 64 inputs, and an upper bound beyond that. Nodes are added in order, operands first.
class InputBytes {
 public:
  /// An input is dead if only the graph keeps it alive.
  void add_input(std::int64_t bytes, bool dead) {
    const std::size_t group = inputs_++ % all_.size();
    all_[group] += bytes;
    if (dead) dead_[group] += bytes;
    groups_.push_back(std::uint64_t{1} << group);
  }
  void add_operation(std::span<const ir::NodeId> operands) {
    std::uint64_t groups = 0;
    for (const ir::NodeId operand : operands) groups |= groups_[operand];
    groups_.push_back(groups);
  }

  [[nodiscard]] std::int64_t below(ir::NodeId id) const { return sum(all_, groups_[id]); }
  [[nodiscard]] std::int64_t dead_below(ir::NodeId id) const { return sum(dead_, groups_[id]); }
  [[nodiscard]] std::int64_t total() const { return sum(all_, ~std::uint64_t{0}); }
  [[nodiscard]] std::int64_t total_dead() const { return sum(dead_, ~std::uint64_t{0}); }

 private:
  using BytesByGroup = std::array<std::int64_t, 64>;

  static std::int64_t sum(const BytesByGroup& bytes, std::uint64_t groups) {
    std::int64_t total = 0;
    for (; groups != 0; groups &= groups - 1) total += bytes[std::countr_zero(groups)];
    return total;
  }

  std::size_t inputs_ = 0;
  BytesByGroup all_{}, dead_{};
  std::vector<std::uint64_t> groups_;  ///< by node, a bit for each group of inputs below it
};

}  // namespace kiln::detail::passes
