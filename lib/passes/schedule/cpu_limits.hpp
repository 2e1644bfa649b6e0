#pragma once

#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/tiler.hpp"

// How the CPU's generators size vectors and groups. A group is one thread's piece of work.

namespace kiln::detail::passes::cpu {

/// Elements for one group: enough to hide its start, few enough to share out evenly.
inline constexpr std::int64_t group_elements = 1 << 14;

/// Instructions in an unrolled loop body, and in a kernel that is unrolled whole. They bound
/// compile time.
inline constexpr int body_budget = 160;
inline constexpr int nest_budget = 1200;

/// One register of the nest's widest value. Indices and the 16-bit floats are computed in 32 bits,
/// so narrower lanes would rarely pay.
inline int lanes_for(const Profile& profile, const ir::Target& target) {
  const bool bytes_only = profile.widest_value == 1 && profile.reductions == 0;
  return target.vector_bytes / (bytes_only ? 1 : std::max(4, profile.widest_value));
}

/// Vectors to take at a time along an axis, if it has room for a few such tiles.
inline int vectors_for(std::int64_t extent, int lanes, int size, int most) {
  return extent < std::int64_t{2} * most * lanes ? 1 : copies_within(body_budget, size, most);
}

/// Gives each group about that many rows.
inline void distribute_rows(Tiler& tiler, const SchedulingContext& at, std::int64_t rows) {
  const std::int64_t across =
      round_up(std::clamp<std::int64_t>(rows, 1, at.extent(at.minor)), tiler.tile_of(at.minor));
  const std::int64_t most_down = ceil_div(std::max<std::int64_t>(rows, 1), across);
  // Where groups are few, one that is much shorter than the others would leave its core idle.
  const std::int64_t height = at.extent(at.major);
  const std::int64_t down =
      height > most_down ? ceil_div(height, ceil_div(height, most_down)) : most_down;
  tiler.distribute({{at.minor, across}, {at.major, down}, {at.batch}});
}

/// Results that are larger than the cache are not read before they are overwritten.
inline Tiler start(const SchedulingContext& at, std::string_view label) {
  Tiler tiler(at, label);
  if (at.profile.written_bytes >= static_cast<double>(at.target.cache_bytes))
    tiler.stream(Buffer::Role::output);
  return tiler;
}

}  // namespace kiln::detail::passes::cpu
