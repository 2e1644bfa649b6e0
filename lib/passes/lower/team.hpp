#pragma once

#include <map>
#include <utility>

#include "passes/lower/bundle.hpp"

namespace kiln::detail::passes {

/// The SIMD lanes or the threads that share a row's sweep, and how they pass states to each other:
/// by permutes, by shuffles within a warp, and through shared memory beyond it.
class Team {
 public:
  /// What the members before this one hold together, and what all do. `before` may be empty.
  struct Prefix {
    Values before, total;
  };

  explicit Team(Context& context);

  /// This thread's number along each axis of the group, in the index type.
  Value major_thread, minor_thread, sweep_thread;

  /// All members' states merged, with the same bits for each member.
  Values reduce(const Combination& combination, Values state, const Tiling& tiling);

  /// Scans over the lanes or the threads of one stripe, and over the stripes of a tile.
  Prefix scan_stripe(const Bundle& bundle, Values state, const Tiling& tiling);
  Prefix scan_stripes(const Bundle& bundle, Values state, const Tiling& tiling);

  /// The state of the group's first thread, for every thread.
  Values broadcast(Values state);

  /// Whether the members lie along warps.
  [[nodiscard]] bool can_shuffle() const;

 private:
  Prefix exchange(const Bundle& bundle, Values state, int unit, int count);
  Values shuffle(Values state, Value lane);
  Value lane();
  std::vector<kernel::Access> post(const Values& state, Value place, Value mask = no_value);
  Values collect(const std::vector<kernel::Access>& boxes, Value place, std::int64_t offset = 0);

  Context& context_;
  kernel::Builder& b_;
  int unit_;  ///< the distance between the thread ids of neighbouring members
  std::map<std::pair<std::size_t, DType>, std::uint32_t> mailboxes_;
};

}  // namespace kiln::detail::passes
