#include "turbulence.hpp"

#include <cmath>
#include <numbers>

#include "support/devices.hpp"

namespace example {
namespace {

using SpectralFlow = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(SpectralFlow);

// The stream function sin(x) + sin(2 y) has the velocity (2 cos(2 y), -cos(x)).
TEST_P(SpectralFlow, CarriesTwoWavesAsTheFormulaSays) {
  if (kiln::test::compiles_slowly(device())) GTEST_SKIP() << "it has too many kernels";
  const kl::Tensor x = kl::arange<float>(16) * (std::numbers::pi / 8);
  const kl::Tensor y = x(kl::ellipsis, kl::newaxis);
  const Turbulence inviscid(16, 0, 0.05);
  const Spectrum w = inviscid.spectrum_of(kl::sin(x) + 4 * kl::sin(2 * y));
  const auto rate = kl::fft::irfft2(inviscid.advection(w));
  EXPECT_LT(kl::max(kl::abs(rate - 6 * kl::cos(x) * kl::cos(2 * y))).item(), 1e-4);
  EXPECT_NEAR(inviscid.energy(inviscid.step(w)), 1.25, 1e-5);

  // One wave is not carried at all, and only decays.
  const Turbulence viscous(16, 0.5, 0.05);
  const Spectrum wave = viscous.spectrum_of(kl::sin(x + y));
  EXPECT_NEAR(viscous.energy(viscous.step(wave)) / viscous.energy(wave), std::exp(-0.1), 1e-5);
}

}  // namespace
}  // namespace example
