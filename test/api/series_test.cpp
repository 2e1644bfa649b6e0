#include "api/support.hpp"

namespace kiln::test {
namespace {

using Series = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Series);

TEST_P(Series, HaveDifferences) {
  const Tensor x = tensor({1, 4, 9, 16});
  EXPECT_TEXT(diff(x, 2), "[2 2]");
  EXPECT_TEXT(diff(reshape(x, {2, 2}), 1, 0), "[[8 12]]");
  EXPECT_TEXT(diff(x > 2), "[True False False]");
  EXPECT_EQ(diff(x, INT64_MAX).shape(), Shape(0));
  EXPECT_ERROR(diff(x, -1), ValueError, "diff: the order -1");
}

TEST_P(Series, AreInterpolated) {
  const Tensor xp = tensor({0, 2, 2, 4}), fp = tensor({0, 10, 20, 0});
  EXPECT_TEXT(interp(tensor({-inf, 1.0F, 2.0F, 3.5F, 4.0F, inf, nan}), xp, fp),
              "[0. 5. 20. 5. 0. 0. nan]");
  EXPECT_EQ(interp(7, tensor({1}), tensor({3})).item(), 3);
  const Tensor times = tensor<std::int64_t>({1'700'000'000, 1'700'000'004});
  EXPECT_EQ(interp(times(0) + 1, times, tensor({0.0F, 8.0F})).item(), 2);
  EXPECT_ERROR(interp(1, xp, times), ShapeError, "interp: xp of shape");
}

TEST_P(Series, AreIntegrated) {
  const Tensor y = counting({2, 3});
  EXPECT_TEXT(trapezoid(y), "[2. 8.]");
  EXPECT_TEXT(trapezoid(y, 0.5, 0), "[0.75 1.25 1.75]");
  EXPECT_TEXT(trapezoid(y, tensor({0, 1, 3})), "[3.5 12.5]");
  EXPECT_EQ(trapezoid(zeros<float>(0)).item(), 0);
  EXPECT_ERROR(trapezoid(y, tensor({0, 1})), ShapeError, "positions of shape");
}

TEST_P(Series, MayBePolynomials) {
  EXPECT_TEXT(polyval(tensor({3, 0, 1}), tensor({0, 2})), "[1 13]");
  EXPECT_EQ(polyval(tensor({2, 1}), 0.25).item(), 1.5);
  EXPECT_TEXT(polyval(zeros<int>(0), tensor({0, 2})), "[0 0]");
}

TEST_P(Series, AreConvolved) {
  const Tensor a = tensor({1, 2, 3}), v = tensor({1, 10});
  EXPECT_TEXT(convolve(a, v), "[1 12 23 30]");
  EXPECT_TEXT(convolve(v, a, {.mode = Overlap::same}), "[1 12 23]");
  EXPECT_TEXT(convolve(stack({a, -a}), v, {.mode = Overlap::valid}), "[[12 23] [-12 -23]]");
  EXPECT_TEXT(correlate(a, v), "[21 32]");
  EXPECT_TEXT(correlate(v, a, {.mode = Overlap::same}), "[32 21 10]");
  const Tensor i = tensor({std::complex<float>(0, 1)});
  EXPECT_EQ(correlate(i, i).item(), 1.0F);
  EXPECT_ERROR(convolve(a, zeros<int>(0)), ShapeError, "has no samples");
}

TEST_P(Series, MayLoseTheirNans) {
  const Tensor x = tensor({nan, inf, -inf, 2.0F});
  EXPECT_TEXT(nan_to_num(x, {.nan = 1, .posinf = 9, .neginf = -9}), "[1. 9. -9. 2.]");
  EXPECT_THAT(astype<float>(nan_to_num(astype<float16>(x))).to_vector(),
              testing::ElementsAre(0, 65504, -65504, 2));
  EXPECT_EQ(imag(nan_to_num(complex(x, x)))(1).item(), std::numeric_limits<float>::max());
}

}  // namespace
}  // namespace kiln::test
