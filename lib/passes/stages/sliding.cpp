// Sliding windows, and with a loop, time skewing (Wonnacott, 2000). A core that runs one stage over
// a whole tile has lost the tile's start from its first cache by the end. So it takes a band of a
// few rows through every stage and turn, and then the next band:
//
//   for band:
//     a[band]     = f(x[band])
//     y[band - 1] = a[band - 2] + a[band]
//
// A stage lags the one before by what it reads ahead. It also waits for what that one reads behind,
// since it may be writing over it. Only the rows between the first stage and the last are live, so
// an array is a ring of those, and the length of a tile costs no storage.

#include "passes/stages/sliding.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail::passes {

Lags lags_along(const Dimension& dimension, const Pipeline& pipeline, std::int64_t turns,
                std::int64_t band) {
  using Phase = Pipeline::Phase;
  std::vector<ir::Range> reach(pipeline.stages.size());
  for (const Dimension::Read& read : dimension.reads) {
    auto& [low, high] = reach[read.stage];
    low = std::min(low, read.offsets.low);
    high = std::max(high, read.offsets.high);
  }

  Lags lags{std::vector<std::int64_t>(reach.size())};
  std::int64_t lag = 0;
  std::int64_t behind = 0;
  const auto follow = [&](Phase phase) {
    for (std::size_t stage = 0; stage < reach.size(); ++stage) {
      if (pipeline.stages[stage].phase != phase) continue;
      lags.of_stage[stage] = lag += std::max(reach[stage].high, behind);
      behind = -reach[stage].low;
    }
  };
  follow(Phase::before);
  // The first stage of a turn comes after the last of the turn before.
  for (std::size_t stage = 0; stage < reach.size() && pipeline.loop; ++stage) {
    if (pipeline.stages[stage].phase == Phase::turn) behind = -reach[stage].low;
  }
  const std::int64_t at_first_turn = lag;
  follow(Phase::turn);
  if (pipeline.loop) lags.per_turn = lag - at_first_turn;
  lag += (turns - 1) * lags.per_turn;
  follow(Phase::after);
  lags.ring = band + lag + behind;
  // Every turn finds its rows anew, which a mask does faster than a division. Planes are too large
  // to have any to spare.
  if (pipeline.loop && band > 1) lags.ring = std::bit_ceil(static_cast<std::uint32_t>(lags.ring));
  return lags;
}

}  // namespace kiln::detail::passes
