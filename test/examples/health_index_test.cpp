#include "health_index.hpp"

#include <cmath>
#include <random>

#include "support/devices.hpp"

namespace example {
namespace {

constexpr int weeks = 4160, lives = 2000;

/// The same model with another generator, one life and one week at a time.
double plain_mean(double rho, int count) {
  std::mt19937 generator(7);
  std::normal_distribution<double> shock;
  double total = 0;
  for (int life = 0; life < count; ++life) {
    int week = 0;
    for (double health = 3; health > 0 && week < weeks; ++week) {
      health = rho * health + (1 - rho) * 3 + shock(generator);
    }
    total += week;
  }
  return total / count;
}

using HealthIndex = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(HealthIndex);

TEST_P(HealthIndex, AgreesWithAPlainSimulation) {
  for (const double rho : {-0.9, 0.0, 0.9}) {
    // The times are roughly geometric, so their spread is about their mean: allow four sigma.
    const double want = plain_mean(rho, lives);
    EXPECT_NEAR(kl::mean(first_passage(rho, lives, weeks, 1)).item(), want,
                4 * want * std::sqrt(2.0 / lives));
  }
}

TEST_P(HealthIndex, FollowsEachWalk) {
  const auto shocks = kl::Philox{5}.normal<float>({64, weeks}).to_vector();
  std::vector<int> want;
  for (int life = 0; life < 64; ++life) {
    int week = 0;
    for (double walk = 0; 3 + walk > 0 && week < weeks; ++week) {
      walk = 0.5 * walk + shocks[life * weeks + week];
    }
    want.push_back(week);
  }
  EXPECT_EQ(first_passage(0.5, 64, weeks, 5).to_vector(), want);
}

TEST_P(HealthIndex, IsOneKernelThatStoresNoWalkAndCompilesOnce) {
  kl::eval(first_passage(0.1, lives, weeks, 1));
  kl::reset_stats();
  const std::int64_t before = kl::stats().live_bytes;
  for (const double rho : {-0.5, 0.0, 1.0}) kl::eval(first_passage(rho, lives, weeks, 2));
  const kl::Stats stats = kl::stats();
  EXPECT_EQ(stats.kernels_launched, 3);
  EXPECT_EQ(stats.kernels_compiled + stats.disk_cache_hits, 0);
  EXPECT_LT(stats.peak_bytes - before, lives * 16);
}

}  // namespace
}  // namespace example
