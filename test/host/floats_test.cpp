// Each program runs first in an odd environment, so that it is also planned and compiled there.

#include <bit>
#include <cmath>

#include "api/support.hpp"
#include "host/setups.hpp"

namespace kiln::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class HostFloats : public OnEveryDevice {
 protected:
  /// What a program gives, which must be the same in every environment and leave each as it was.
  template <class Program>
  static auto everywhere(const Program& program) {
    std::vector<decltype(program())> results;
    for (const auto& [rounding, traps] : {std::pair{FE_UPWARD, FE_ALL_EXCEPT}, {FE_DOWNWARD, 0}}) {
      with_odd_floats(rounding, traps, [&] {
        const std::string before = float_state();
        results.push_back(program());
        EXPECT_EQ(float_state(), before);
      });
    }
    std::feclearexcept(FE_ALL_EXCEPT);
    auto usual = program();
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    EXPECT_THAT(results, Each(usual));
    return usual;
  }
};
KILN_ON_EVERY_DEVICE_FUSED(HostFloats);

TEST_P(HostFloats, DoNotReachKernelsOnAnyThread) {
  const auto stored = [](float value, std::size_t count) {
    return tensor(std::vector(count, value));
  };
  const auto extremes = [](const Tensor<float>& x) {
    eval(x);
    const std::vector values = x.to_vector();
    return std::pair{values.front(), values.back()};
  };
  const auto [first, last] = everywhere([&] { return extremes(erf(stored(0.5F, 1 << 18))); });
  EXPECT_NEAR(first, 0.5204999, 1e-6);
  EXPECT_EQ(last, first);
  const Tensor twos = stored(2, 1001);
  EXPECT_THAT(everywhere([&] { return (twos / twos).to_vector(); }), Each(1));
  EXPECT_EQ(everywhere([&] { return extremes(stored(0x1p-130F, 1 << 20) * 0x1p-3F + 0x1p-140F); }),
            std::pair(0x1.02p-133F, 0x1.02p-133F));
}

TEST_P(HostFloats, DoNotReachLibraries) {
  // Each sum is 1 and a little, which only rounding upwards would keep, or else a subnormal.
  const auto products = [&]<class T>(T first, T rest) {
    std::vector<T> a(std::size_t{256} * 128, rest);
    for (std::size_t row = 0; row < 256; ++row) a[row * 128] = first;
    const Tensor b = tensor(std::vector<T>(a.size(), 1), {128, 256});
    return everywhere([&] { return matmul(tensor(a, {256, 128}), b).to_vector(); });
  };
  EXPECT_THAT(products(1.0F, 0x1p-40F), Each(1));
  EXPECT_THAT(products(1.0, 0x1p-70), Each(1));
  EXPECT_THAT(products(0x1p-1050, 0.0), Each(0x1p-1050));
  if (device().is_gpu()) return;  // Winograd's transforms do not keep a subnormal's few bits
  const Tensor x = tensor(std::vector(std::size_t{4} * 32 * 20 * 20, 0x1p-140F), {4, 32, 20, 20});
  EXPECT_THAT(everywhere([&] { return nn::conv(x, ones<float>({32, 32, 2, 2})).to_vector(); }),
              Each(0x1p-133F));
}

TEST_P(HostFloats, DoNotReachScalarsOrConstants) {
  const Tensor one = tensor<float>({1});
  const volatile double inexact = 0.7;
  const volatile float subnormal = 0x1p-140F;
  const volatile std::int64_t large = (std::int64_t{1} << 60) + 1;
  EXPECT_EQ(everywhere([&] { return (one * double{inexact}).item(); }), 0.7F);
  EXPECT_EQ(everywhere([&] { return (one * float{subnormal}).item(); }), 0x1p-140F);
  EXPECT_EQ(everywhere([&] { return (one * std::int64_t{large}).item(); }), 0x1p60F);
  EXPECT_EQ(everywhere([&] { return exp(ones<float>({})).item(); }), 2.7182817F);
  EXPECT_NEAR(everywhere([&] { return pow(one * 2, double{inexact}).item(); }), 1.6245048, 1e-6);
  EXPECT_EQ(everywhere([&] { return float16(double{inexact}).bits(); }), 0x399a);
  EXPECT_EQ(everywhere([&] { return float16(float{subnormal}).bits(); }), 0);
  EXPECT_EQ(everywhere([&] { return bfloat16(0x1p-130F).bits(); }), 8);
}

TEST_P(HostFloats, DoNotReachRangesOrRandomNumbers) {
  EXPECT_EQ(everywhere([] { return arange<double>(0, 1.1, 0.1).to_vector(); }).size(), 11);
  EXPECT_EQ(everywhere([] { return linspace<double>(0, 1, 4).to_vector(); })[1], 1.0 / 3);
  EXPECT_THAT(everywhere([] { return Philox(1).uniform<float>({9}, 0.1, 0.7).to_vector(); }),
              Each(testing::AllOf(testing::Ge(0.1F), testing::Lt(0.7F))));
  EXPECT_THAT(everywhere([] { return Philox(1).normal<float>({9}, 0.7, 0).to_vector(); }),
              Each(0.7F));
}

TEST_P(HostFloats, DoNotReachGradientsOrText) {
  const Tensor x = tensor<float>({0.1F, 0x1p-140F, inf});
  EXPECT_EQ(everywhere([&] { return text(x); }), "[1.00e-01 7.17e-43 inf]");
  const auto f = [](const Tensor<float>& y) { return mean(nn::gelu(y) / 3); };
  const Tensor at = tensor<float>({0, 20, -20});
  const std::vector slopes = everywhere([&] { return std::get<0>(grad(f)(at)).to_vector(); });
  EXPECT_THAT(slopes, testing::Pointwise(testing::FloatNear(1e-6F), {1 / 18.0F, 1 / 9.0F, 0.0F}));
  EXPECT_THAT(everywhere([&] { return explain(f(at)); }), testing::HasSubstr("kernel"));
  EXPECT_THAT(everywhere([&] { return to_dot(f(at)); }), testing::HasSubstr("digraph"));
  EXPECT_THAT(everywhere([&] { return dump(Stage::graph, at * 0.7); }), testing::HasSubstr("0.7"));
}

TEST_P(HostFloats, StayThroughALongLoop) {
  const auto loop = [] {
    Tensor y = tensor<float>({0});
    for (int i = 0; i < 250; ++i) y = y + 0.5F;
    return y.item();
  };
  EXPECT_EQ(everywhere(loop), 125);
}

TEST_P(HostFloats, AreWhatAUsersFunctionSeesAndMayChange) {
  std::vector<std::string> seen;
  const CustomOp look =
      custom_op("look", {.shape = [](std::span<const TensorType> in) { return std::vector{in[0]}; },
                         .host =
                             [&](std::span<const HostInput> in, std::span<const HostOutput> out) {
                               seen.push_back(float_state());
                               out[0].elements<float>()[0] =
                                   (tensor({in[0].elements<float>()[0]}) + 0x1p-40F).item();
                               std::feraiseexcept(FE_OVERFLOW);
                             }});
  with_odd_floats(FE_UPWARD, FE_INVALID, [&] {
    const std::string before = float_state();
    const float result = (look(tensor<float>({1}) + 0x1p-40F) + 0x1p-40F).item();
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), FE_OVERFLOW);
    EXPECT_THAT(seen, ElementsAre(before));
    EXPECT_EQ(result, 1);
  });
}

}  // namespace
}  // namespace kiln::test
