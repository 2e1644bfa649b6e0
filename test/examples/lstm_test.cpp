#include "lstm.hpp"

#include "support/devices.hpp"

namespace example {
namespace {

using Lstm = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Lstm);

TEST_P(Lstm, OpensItsGatesInOneKernel) {
  const Floats sums = kl::tensor({0.5F, -1.0F, 2.0F, 1.5F}, {1, 4});
  const Floats many = kl::tile(kl::repeat(sums, 32, 1), {64, 1});
  const Floats cell = kl::full<float>({64, 32}, 0.25);
  kl::eval(many, cell);
  kl::reset_stats();
  const Memory memory = open_gates(many, cell);
  kl::eval(memory.output, memory.cell);
  EXPECT_EQ(kl::stats().kernels_launched, 1);
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const double next = (sigmoid(1.5) * 0.25) + (sigmoid(-1) * std::tanh(2));
  EXPECT_NEAR(memory.cell.to_vector().back(), next, 1e-6);
  EXPECT_NEAR(memory.output.to_vector().front(), sigmoid(1.5) * std::tanh(next), 1e-6);
}

}  // namespace
}  // namespace example
