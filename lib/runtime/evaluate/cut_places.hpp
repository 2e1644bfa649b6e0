#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>

#include "runtime/graph/node.hpp"

// What the cutter remembers of where it has cut. Cutting a program at the same places each time
// gives the same graphs each time, and so the same plans and kernels.

namespace kiln::detail::runtime {

/// The statements at which graphs were cut. One of them comes round in every turn of a short loop.
class CutSites {
 public:
  /// The length at which a graph that ends in this node is cut. A place that is new, or that would
  /// store much, gets more than `limit`, in the hope that a better one comes first.
  [[nodiscard]] std::uint64_t hysteresis(const PendingNode& node, std::uint64_t limit) const;
  void add(const PendingNode& node);

 private:
  [[nodiscard]] bool contains(const PendingNode& node) const;

  std::array<std::uint32_t, 8> sites_{};
  std::size_t next_ = 0;
};

/// What was decided at the places of a loop whose turn is several pieces long, as a recursive
/// multigrid cycle is. By length alone its cuts would drift from turn to turn, so each later turn
/// repeats the decisions of the first. A place is known by its node's `history`.
class Precedents {
 public:
  enum class Decision : std::uint8_t { none, go_on, cut };

  /// A place that comes round within one piece is in a short loop, and is forgotten. A decision
  /// holds only at depths near the cutter's `limit`, since other chains may be ending the pieces.
  [[nodiscard]] Decision recall(const PendingNode& node, std::uint32_t limit) {
    return places_.empty() ? Decision::none : look_up(node, limit);
  }
  void remember(const PendingNode& node, Decision decision);
  void start_piece() { ++piece_; }

 private:
  struct Place {
    Decision decision;
    std::uint64_t last_piece;  ///< in which it was reached; a cut counts for the one that it starts
  };

  Decision look_up(const PendingNode& node, std::uint32_t limit);

  std::unordered_map<std::uint64_t, Place> places_;
  std::uint64_t piece_ = 0;
};

}  // namespace kiln::detail::runtime
