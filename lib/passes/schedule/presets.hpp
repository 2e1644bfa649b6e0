#pragma once

#include <cstdint>
#include <string_view>

#include "passes/schedule/profile.hpp"
#include "passes/schedule/schedule.hpp"

// The rules that fill in a `Schedule`. They look at sizes only through thresholds, powers of two
// and divisibility by at most 16, so that similar sizes get the same kernel.

namespace kiln::detail::passes {

struct Situation {
  const Profile& profile;
  const ir::Target& target;
  ir::Var major, minor;
  std::int64_t major_extent, minor_extent;
  bool transposed;  ///< a large operand is contiguous along `major`
  /// If not 1, minor is this few components, such as x, y and z, between the steps of the sweep.
  int components;
  bool may_split;
};

Schedule schedule_for_cpu(const Situation& situation);
Schedule schedule_for_gpu(const Situation& situation);

/// SIMD lanes for the nest: one register of its widest value.
int cpu_lanes(const Profile& profile, const ir::Target& target);

/// Whether a row's sweeps are better shared at depth 2, inside a short or scattered outer one.
bool prefers_inner_sweep(const Profile& profile);

/// The largest power of two, up to `most`, such that as many copies of `size` fit the budget.
int copies_within(int budget, int size, int most);

/// The least power of two that is no smaller than `value`, but at most `most`.
int power_of_two_for(std::int64_t value, int most);

/// The longest serial sweep to unroll fully, with that many rows to a thread.
int unroll_limit_for(const Profile& profile, int rows, int budget);

/// `value`, unless a benchmark overrides it: KILN_INTERNAL_TUNING=name=value,name=value.
int tuned(std::string_view name, int value);

}  // namespace kiln::detail::passes
