#include "lattice_boltzmann.hpp"

#include <cmath>
#include <numbers>

#include "support/devices.hpp"

namespace example {
namespace {

using LatticeBoltzmann = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(LatticeBoltzmann);

TEST_P(LatticeBoltzmann, DampsAShearWaveAsItsViscositySays) {
  constexpr int side = 64, steps = 300;
  constexpr double viscosity = 0.1, wavenumber = 2 * std::numbers::pi / side;
  const auto ones = kl::ones<float>({side, side});
  const auto wave = kl::sin(wavenumber * kl::arange<float>(side));
  kl::Tensor<float> f = equilibrium({ones, 0.01 * wave * ones, 0 * ones});
  const auto solid = kl::zeros<bool>({side, side});
  for (int step = 0; step < steps; ++step) f = collide_and_stream(f, solid, viscosity);

  const Moments flow = moments_of(f);
  EXPECT_NEAR(kl::max(flow.uy).item() / 0.01,
              std::exp(-viscosity * wavenumber * wavenumber * steps), 0.005);
  EXPECT_NEAR(kl::mean(flow.density).item(), 1, 1e-4);
}

TEST_P(LatticeBoltzmann, FlowsRoundABlockAsStepsOneAtATimeDo) {
  const kl::Shape shape{96, 300};
  const auto ones = kl::ones<float>(shape);
  const kl::Tensor<float> start = equilibrium({ones, 0 * ones, 0.1 * ones});
  const kl::Tensor<float> inflow = start(kl::ellipsis, 0);
  kl::Tensor solid = kl::zeros<bool>(shape);
  solid(kl::slice(40, 56), kl::slice(60, 76)) = true;
  kl::eval(start, inflow, solid);

  const kl::Tensor together = blow(start, solid, inflow, 0.05, 100);
  kl::Tensor apart = start;
  for (int step = 0; step < 100; ++step) {
    apart = blow(apart, solid, inflow, 0.05, 1);
    kl::eval(apart);
  }
  EXPECT_LT(kl::max(kl::abs(together - apart)).item(), 1e-5);
  const Moments flow = moments_of(together);
  EXPECT_LT(flow.ux(48, 77).item(), 0.02) << "in its lee";
  EXPECT_GT(flow.ux(33, 68).item(), 0.11) << "beside it";
}

}  // namespace
}  // namespace example
