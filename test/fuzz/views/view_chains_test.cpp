// The index algebra against plain 128-bit arithmetic. No kernel is compiled.

#include "fuzz/views/view_chains.hpp"

#include <gtest/gtest.h>

#include "support/random/check.hpp"

namespace kiln::test {
namespace {

TEST(RandomViews, GiveTheAddressesOfPlainArithmetic) {
  const Seeds seeds = chosen_seeds(1'000'000);
  ChainCounts counts;
  for (std::uint64_t seed = seeds.first; seed != seeds.end; ++seed) {
    const std::string fault = fault_in_view_chain(seed, counts);
    ASSERT_TRUE(fault.empty()) << "KILN_RANDOM_SEED=" << seed << ": " << fault;
  }
  const auto chains = static_cast<std::int64_t>(seeds.end - seeds.first);
  std::cout << counts.views << " views, " << counts.cuts << " stored, " << counts.comparisons
            << " comparisons\n";
  if (chains < 10'000) return;  // too few for the shares below
  EXPECT_GT(counts.comparisons, 2 * chains);
  EXPECT_GT(counts.cuts, chains / 2000);
  EXPECT_LT(counts.cuts, counts.views / 100);
}

}  // namespace
}  // namespace kiln::test
