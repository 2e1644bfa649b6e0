#include "integrate.hpp"

#include <cmath>

#include "support/devices.hpp"

namespace example {
namespace {

using Integrate = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Integrate);

TEST_P(Integrate, GivesTheBesselFunctionAndStoresNoSample) {
  constexpr int count = 10'000, samples = 256;
  const auto x = kl::linspace<double>(0, 50, count);
  const auto points = x.to_vector();
  kl::reset_stats();
  const std::int64_t before = kl::stats().live_bytes;
  const auto got = bessel_j0(x, samples).to_vector();
  // The row of sines may be stored.
  EXPECT_LE(kl::stats().kernels_launched, 2);
  EXPECT_LT(kl::stats().peak_bytes - before, 2 * 8 * count);
  for (int i = 0; i < count; ++i) ASSERT_NEAR(got[i], j0(points[i]), 1e-13) << points[i];
}

}  // namespace
}  // namespace example
