#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/evaluate/timeline.hpp"

namespace kiln::detail::runtime {

/// Fewer turns do not show how one is joined to the next.
inline constexpr Timeline::Time least_turns = 3;

/// Consecutive turns of a loop in a timeline. They have the same operations, joined in the same
/// way, and differ at most in their scalars, starts and extents.
struct Turns {
  using Time = Timeline::Time;

  /// Where an operand comes from.
  struct Source {
    Time distance = 0;         ///< back to its node, or 0 for a value that all turns share
    ir::NodeId invariant = 0;  ///< that value
  };
  /// A value that one turn hands to the next: that of the node at `position`, `lag` turns ago.
  struct State {
    Time position = 0, lag = 1;
    /// The first to read it, as an offset from the first turn, and as which operand.
    Time reader = 0;
    std::uint32_t operand = 0;
  };

  Time first = 0, period = 0, count = 0;
  std::vector<std::vector<Source>> sources;  ///< by position in a turn
  std::vector<State> states;

  [[nodiscard]] Time start_of(Time turn) const { return first + (turn * period); }
  [[nodiscard]] Time end() const { return start_of(count); }
  /// The number of the state that has the value at an offset below 0 from the start of a turn.
  [[nodiscard]] std::size_t state_at(Time offset) const;
  /// How many turns back the oldest state goes.
  [[nodiscard]] Time longest_lag() const;
};

/// The first turns that begin no earlier than `from`.
std::optional<Turns> find_turns(const Timeline& timeline, Timeline::Time from);

/// The stretches of these turns that could each be one loop: something outside needs none of their
/// values but the last states. Gives (first, count) for each.
std::vector<std::pair<Timeline::Time, Timeline::Time>> split_at_escapes(const Timeline& timeline,
                                                                        const Turns& turns);

}  // namespace kiln::detail::runtime
