#pragma once

#include <cstdint>
#include <string>

namespace kiln::test {

/// What a run of chains has met, so that a test can tell that it compared something.
struct ChainCounts {
  std::int64_t views = 0;
  std::int64_t cuts = 0;         ///< views that would be stored
  std::int64_t comparisons = 0;  ///< of a point's coordinates
};

/// Makes a seeded chain of up to 30 views, with extents up to 2^40, and pushes a position through
/// it as the nest builder does. At sampled points, the index expressions must give what plain
/// 128-bit arithmetic gives, and keep within their ranges and magnitudes. Says what is wrong, if
/// anything is.
std::string fault_in_view_chain(std::uint64_t seed, ChainCounts& counts);

}  // namespace kiln::test
