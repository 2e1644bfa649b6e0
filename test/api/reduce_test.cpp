#include "api/support.hpp"

namespace kiln::test {
namespace {

using Reductions = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Reductions);

TEST_P(Reductions, TakeAxesAndKeepdims) {
  const Tensor x = counting({2, 3});
  EXPECT_TEXT(sum(x), "15");
  EXPECT_TEXT(sum(x, 0), "[3 5 7]");
  EXPECT_TEXT(sum(x, -1, keepdims), "[[3] [12]]");
  EXPECT_TEXT(sum(x, {1, 0}, {.keepdims = true}), "[[15]]");
  EXPECT_TEXT(sum(x, keepdims), "[[15]]");
  EXPECT_TEXT(sum(x, {}), "[[0 1 2] [3 4 5]]");
  EXPECT_TEXT(sum(x, std::vector<std::size_t>{1}), "[3 12]");
  EXPECT_ERROR(sum(x, 2), ShapeError, "sum: axis 2 is out of range for the shape (2, 3)");
  EXPECT_ERROR(mean(x, {1, -1}), ShapeError, "mean: axis 1 is given twice");
}

TEST_P(Reductions, OfIntegers) {
  const Tensor x = tensor<std::int8_t>({100, 100, 0, -3, 7, 7}, {2, 3});
  EXPECT_TEXT(stack({sum(x, 1), prod(x, 1), count_nonzero(x, 1), argmin(x, 1), argmax(x, 1)}),
              "[[200 11] [0 -147] [2 3] [2 0] [0 1]]");
  EXPECT_TEXT(stack({min(x, 1), max(x, 1), nanmin(x, 1)}), "[[0 -3] [100 7] [0 -3]]");
  EXPECT_TEXT(stack({any(x, 1), all(x, 1)}), "[[True True] [False True]]");
  EXPECT_TEXT(mean(x, 0), "[48.5 53.5 3.5]");
  EXPECT_TEXT(argmin(x), "3");
  EXPECT_TEXT(argmax(x, {}), "[[0 0 0] [0 0 0]]");
}

// A device may have one instruction for the least of three, into which its assembler folds signs.
TEST_P(Reductions, KeepTheSignsOfNegatedIntegers) {
  const auto check = [](const auto& x) {
    eval(x);
    EXPECT_TEXT(min(-x, 1), "[-9 -8 -7 -6]");
    EXPECT_TEXT(max(0 - x, 1), "[5 4 3 2]");
    const auto column = [&](int i) { return x(slice(), i); };
    EXPECT_TEXT(maximum(maximum(-column(0), -column(1)), -column(2)), "[5 4 -1 2]");
  };
  const Tensor x = tensor({9, -5, 1, 2, 1, 8, -4, 2, 1, 2, 7, -3, -2, 1, 2, 6}, {4, 4});
  check(x);
  check(Tensor(astype<std::int16_t>(x)));
  check(Tensor(astype<std::int8_t>(x)));
}

TEST_P(Reductions, FindVarianceWithoutCancelling) {
  const Tensor x = tensor({1.0F, 3.0F, 5.0F, 7.0F}, {1, 4}) + 1e6;
  EXPECT_TEXT(var(x), "5.0");
  EXPECT_TEXT(var(x, 1, {}), "[5.]");
  EXPECT_TEXT(var(x, 1, keepdims), "[[5.]]");
  EXPECT_TEXT(var(x, all_axes, {.ddof = 2}), "10.0");
  EXPECT_TEXT(stddev(x, {0, 1}, {.keepdims = true, .ddof = -1}), "[[2.]]");
  EXPECT_TEXT(var(x, 1, {.ddof = 9}), "[inf]");
}

TEST_P(Reductions, MeetNaNAndInfinity) {
  const Tensor x = tensor({2.0F, nan, 4.0F, nan, nan, nan}, {2, 3});
  EXPECT_TEXT(stack({min(x, 1), nanmin(x, 1), nanmax(x, 1), nansum(x, 1)}),
              "[[nan nan] [2. nan] [4. nan] [6. 0.]]");
  EXPECT_TEXT(argmin(x, 1), "[1 0]");
  EXPECT_TEXT(logsumexp(tensor({900.0F, -inf, -inf, -inf, inf, 1.0F}, {3, 2}), 1),
              "[900. -inf inf]");
  EXPECT_NEAR(logsumexp(zeros<int>(4)).item(), 1.3862943611198906, 1e-15);
}

TEST_P(Reductions, OfNothing) {
  const Tensor x = zeros<float>({2, 0});
  EXPECT_TEXT(stack({sum(x, 1), prod(x, 1), mean(x, 1), var(x, 1), logsumexp(x, 1)}),
              "[[0. 0.] [1. 1.] [nan nan] [nan nan] [-inf -inf]]");
  EXPECT_TEXT(stack({any(x), all(x)}), "[False True]");
  EXPECT_ERROR(argmax(x), ShapeError, "argmax: the axes (0, 1) of the shape (2, 0)");
  EXPECT_ERROR(nanmax(x, 1), ShapeError, "nanmax");
}

TEST_P(Reductions, DecideCloseness) {
  const Tensor x = tensor({1.0, double{inf}});
  EXPECT_TRUE(allclose(x, x * (1 + 1e-6)));
  EXPECT_FALSE(allclose(x, x * (1 + 1e-6), {.rtol = 1e-7}));
  EXPECT_TRUE(allclose(x, x + 0.5, {.rtol = 0, .atol = 0.5}));
  EXPECT_FALSE(allclose(1.0, x));
  EXPECT_FALSE(allclose(x - x, x - x));
  EXPECT_TRUE(allclose(x - x, x - x, {.equal_nan = true}));
  EXPECT_TEXT(isclose(tensor<std::uint8_t>({1, 9}), 2, {.atol = 1}), "[True False]");
  EXPECT_ERROR(allclose(x, counting(3)), ShapeError, "allclose: the shapes (2,) and (3,)");
}

TEST_P(Reductions, AreBlocked) { EXPECT_EQ(sum(ones<float>(1 << 28)).item(), 0x1p28F); }

TEST_P(Reductions, FuseIntoSoftmaxAndLayerNorm) {
  const Tensor x = counting<float>({8, 100});
  const auto e = exp(x - max(x, -1, keepdims));
  const Tensor softmax = e / sum(e, -1, keepdims);
  EXPECT_FUSED_KERNELS(1, softmax);
  EXPECT_TRUE(allclose(sum(softmax, -1), 1));

  const auto centred = x - mean(x, -1, keepdims);
  const Tensor normal = centred * rsqrt(mean(centred * centred, -1, keepdims) + 1e-5);
  EXPECT_FUSED_KERNELS(1, normal);
  EXPECT_TRUE(allclose(var(normal, -1), 1));
}

TEST_P(Reductions, FindNearestCentresWithNoBufferOfDistances) {
  const Tensor points = counting<float>({1000, 8});
  const Tensor centres = counting<float>({50, 8}) * 20;
  eval(centres);
  reset_stats();
  const auto live = stats().live_bytes;
  const Tensor nearest = argmin(sum(square(points(slice(), newaxis) - centres), -1), 1);
  EXPECT_FUSED_KERNELS(1, nearest);
  EXPECT_EQ(stats().peak_bytes - live < std::int64_t{1000} * 50, fused());
  EXPECT_TEXT(nearest(slice(3, {}, 300)), "[0 15 30 45]");
}

}  // namespace
}  // namespace kiln::test
