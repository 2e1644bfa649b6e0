// Who keeps the definition of a `custom_op`: its handle and the tensors that still need it, and no
// cache. test/plugin has the reason.

#include <algorithm>
#include <memory>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

using Floats = Tensor<float>;
using Operands = std::span<const AnyTensor>;

/// Multiplies by a factor, which each of its closures owns.
CustomOp scaling(const std::shared_ptr<float>& factor, bool with_kernels = false) {
  CustomOpDefinition definition{
      .shape = [factor](std::span<const TensorType> in) { return std::vector{in[0]}; },
      .host =
          [factor](std::span<const HostInput> in, std::span<const HostOutput> out) {
            std::ranges::transform(in[0].elements<float>(), out[0].elements<float>().begin(),
                                   [&](float x) { return *factor * x; });
          },
      .gradient = [factor](
                      Operands /*operands*/, Operands /*results*/,
                      Operands g) { return std::vector<AnyTensor>{*factor * g[0].as<float>()}; }};
  if (with_kernels) {
    const auto launch = [factor](std::span<const TensorType> in) {
      return KernelLaunch{in[0].size(), {static_cast<std::int64_t>(*factor)}};
    };
    definition.cuda = {R"(extern "C" __global__ void scale(const float* x, float* y, long long by) {
                            y[blockIdx.x] = by * x[blockIdx.x]; })",
                       "scale", 1, launch};
    definition.opencl = {
        R"(__kernel void scale(__global const float* x, __global float* y, long by) {
                              y[get_global_id(0)] = by * x[get_global_id(0)]; })",
        "scale", 1, launch};
  }
  return custom_op("scale", std::move(definition));
}

using CustomDefinitions = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(CustomDefinitions);

TEST_P(CustomDefinitions, LastUntilTheirResultsAreStoredAndNoLonger) {
  for (const bool with_kernels : {false, true}) {
    auto factor = std::make_shared<float>(3);
    const std::weak_ptr<float> watched = factor;
    const Floats y = scaling(std::exchange(factor, nullptr), with_kernels)(filled({2}, 1));
    EXPECT_FALSE(watched.expired());
    EXPECT_THAT(y.to_vector(), Each(3));
    EXPECT_TRUE(watched.expired());
  }
}

TEST_P(CustomDefinitions, AreNotKeptByGradientsOrInspection) {
  const auto factor = std::make_shared<float>(3);
  {
    const CustomOp scale = scaling(factor);
    const auto loss = [&](const Floats& x) { return sum(scale(x * x)); };
    const auto slope = [&](const Floats& x) { return sum(std::get<0>(grad(loss)(x))); };
    EXPECT_THAT(explain(scale(filled({2}, 1))), HasSubstr("scale"));
    EXPECT_THAT(std::get<0>(grad(slope)(filled({2}, 1))).to_vector(), Each(6));
  }
  EXPECT_EQ(factor.use_count(), 1);
}

TEST_P(CustomDefinitions, AreNotKeptByARunThatFailed) {
  const auto factor = std::make_shared<float>(3);
  EXPECT_THROW(eval(scaling(factor)(filled<int>({2}, 1))), ValueError);
  EXPECT_EQ(factor.use_count(), 1);
}

TEST_P(CustomDefinitions, AreToldApartThoughTheyShareANameOrAnAddress) {
  const Floats x = filled({2}, 1);
  const CustomOp tenfold = scaling(std::make_shared<float>(10));
  for (const float by : {2.0F, 3.0F, 4.0F}) {
    const CustomOp scale = scaling(std::make_shared<float>(by), /*with_kernels=*/true);
    for (int run = 0; run < 2; ++run) {
      const Floats y = scale(tenfold(x)), z = tenfold(scale(scale(x)));
      eval(y, z);
      EXPECT_THAT(y.to_vector(), Each(10 * by));
      EXPECT_THAT(z.to_vector(), Each(10 * by * by));
    }
  }
}

}  // namespace
}  // namespace kiln::test
