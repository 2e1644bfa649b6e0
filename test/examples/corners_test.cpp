#include "corners.hpp"

#include <gmock/gmock.h>

#include "support/devices.hpp"

namespace example {
namespace {

using Corners = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Corners);

TEST_P(Corners, AreThoseOfARectangle) {
  Image image = kl::zeros<float>({300, 400});
  image(kl::slice(50, 120), kl::slice(200, 390)) = 1;
  EXPECT_THAT(corners(image, 0.1, 5).to_vector(),
              testing::ElementsAre(50, 200, 50, 389, 119, 200, 119, 389));
}

TEST_P(Corners, AreNotOnEdgesOrFlatGround) {
  Image image = kl::ones<float>({40, 50});
  EXPECT_EQ(corners(image, 0.1, 5).size(), 0);
  image(kl::slice(20, {})) = 0;
  EXPECT_EQ(corners(image, 0.1, 5).size(), 0);
}

TEST_P(Corners, RespondInOneKernel) {
  const Image image = kl::Philox(1).uniform<float>({2000, 3000});
  kl::eval(image);
  kl::reset_stats();
  const Image response = harris_response(image);
  kl::eval(response);
  const bool is_opencl_on_a_cpu = device().backend() == "opencl" && !device().is_gpu();
  EXPECT_LE(kl::stats().kernels_launched, is_opencl_on_a_cpu ? 4 : 1);
  const kl::OptionsScope unfused({.fuse = false});
  EXPECT_LT(kl::max(kl::abs(response - harris_response(image))).item(), 1e-7);
}

}  // namespace
}  // namespace example
