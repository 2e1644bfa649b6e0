#include "kalman.hpp"

#include "support/devices.hpp"

namespace example {
namespace {

using KalmanFilters = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(KalmanFilters);

// A position and a velocity, of which the position is seen. From x = (1, 2) and p = I, the
// prediction is x = (3, 2) and p = [[2, 1], [1, 2]], so the gain is (2, 1) / (2 + r).
TEST_P(KalmanFilters, TakeAStepInOneKernel) {
  constexpr std::int64_t count = 20000;
  const kl::Tensor r = kl::reshape(kl::linspace<float>(1, 4, count), {count, 1, 1});
  const LinearModel model{kl::tensor<float>({1, 1, 0, 1}, {2, 2}),
                          kl::tensor<float>({1, 0}, {1, 2}),
                          kl::tensor<float>({0, 0, 0, 1}, {2, 2}), r};
  const Estimate last{kl::tensor<float>({1, 2}, {2, 1}) + 0 * r, kl::eye<float>(2) + 0 * r};
  const kl::Tensor z = 3 + r;
  kl::eval(model.r, last.x, last.p, z);
  kl::reset_stats();
  const Estimate next = kalman_step(model, last, z);
  kl::eval(next.x, next.p);
  EXPECT_EQ(kl::stats().kernels_launched, 1);

  const auto gain = kl::tensor<float>({2, 1}, {2, 1}) / (2 + r);
  EXPECT_TRUE(kl::allclose(next.x, kl::tensor<float>({3, 2}, {2, 1}) + gain * r));
  EXPECT_TRUE(kl::allclose(
      next.p, kl::tensor<float>({2, 1, 1, 2}, {2, 2}) - gain * kl::tensor<float>({2, 1})));
}

}  // namespace
}  // namespace example
