#pragma once

#include "passes/schedule/tiler.hpp"

// How the GPU's generators size a thread's share of the work.

namespace kiln::detail::passes::gpu {

/// Instructions in an unrolled loop body, and in a kernel that is unrolled whole. They bound
/// compile time and registers.
inline constexpr int body_budget = 640;
inline constexpr int nest_budget = 1600;

/// The threads that fill the device.
inline std::int64_t capacity(const ir::Target& target) {
  return std::int64_t{target.processors} * target.resident_threads;
}

inline int group_of(const ir::Target& target, int wanted) {
  return copies_within(target.max_group_size, 1, wanted);
}

/// Neighbours for one thread: a whole vector where accesses are aligned, or a block of random
/// words.
inline int strip_along(const SchedulingContext& context, ir::Var var, int size) {
  const Profile& profile = context.profile;
  const int vector = context.target.vector_bytes / profile.widest_access;
  if (profile.strided_bytes(var) > 2 * profile.contiguous_bytes(var) || profile.has_loop) return 1;
  int strip = std::max(copies_within(body_budget, size, vector), profile.has_random ? 4 : 1);
  while (strip > 1 && !profile.is_aligned(var, strip)) strip /= 2;
  return strip;
}

/// Repeats of a strip that keep about `bytes` of loads in flight for each thread.
inline int repeats_for(const Profile& profile, int bytes, int strip, int size, int most = 8) {
  const int loaded = std::max(1, profile.streams) * strip * profile.widest_access;
  return copies_within(body_budget, strip * size, std::min(most, bytes / loaded));
}

/// A gather's table stays in cache if the streams beside it go past.
inline Tiler start(const SchedulingContext& context, std::string_view label) {
  const Profile& profile = context.profile;
  Tiler tiler(context, label);
  if (profile.has_gather && !profile.is_stencil &&
      profile.read_bytes >= 2.0 * static_cast<double>(context.target.cache_bytes)) {
    tiler.stream(Buffer::Role::input);
  }
  return tiler;
}

}  // namespace kiln::detail::passes::gpu
