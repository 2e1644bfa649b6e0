#include "mandelbrot.hpp"

#include <vector>

#include "support/devices.hpp"

namespace example {
namespace {

int plain_escape_time(double x, double y, int limit) {
  int rounds = 0;
  for (double re = 0, im = 0; re * re + im * im < 4 && rounds < limit; ++rounds) {
    const double next_re = re * re - im * im + x;
    im = 2 * re * im + y;
    re = next_re;
  }
  return rounds;
}

using Mandelbrot = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Mandelbrot);

TEST_P(Mandelbrot, EqualsAPlainLoopInOneKernel) {
  // So few rounds that no difference in rounding grows large enough to change a count.
  constexpr int limit = 40;
  const auto x = kl::linspace<double>(-2.2, 0.8, 101), y = kl::linspace<double>(-1.1, 1.2, 67);
  const auto xs = x.to_vector(), ys = y.to_vector();
  std::vector<int> want;
  for (const double im : ys) {
    for (const double re : xs) want.push_back(plain_escape_time(re, im, limit));
  }
  kl::reset_stats();
  EXPECT_EQ(escape_times(x, y, limit).to_vector(), want);
  EXPECT_EQ(kl::stats().kernels_launched, 1);
}

}  // namespace
}  // namespace example
