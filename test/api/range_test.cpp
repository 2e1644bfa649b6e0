// Composites and gradients where a step on the way could cancel, overflow or divide by zero.

#include <cmath>
#include <complex>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Ranges = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Ranges);

/// The gradient of the sum of `f`.
template <class T, class F>
Tensor<T> slope(const Tensor<T>& x, F f) {
  return std::get<0>(grad([&](const Tensor<T>& at) { return sum(f(at)); })(x));
}

void expect_near(const Floats& got, const std::vector<double>& wanted) {
  const std::vector<float> values = got.to_vector();
  ASSERT_EQ(values.size(), wanted.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    EXPECT_NEAR(values[i], wanted[i], 2e-6 * std::abs(wanted[i])) << "at " << i;
}

/// Rows of 768 equal elements, whose sums round.
Floats constant_rows() {
  std::vector<float> values;
  for (const float value : {1234.567F, -0.1F, 7.7e30F}) values.insert(values.end(), 768, value);
  return tensor(values, {3, 768});
}

TEST_P(Ranges, ConstantRowsHaveNoSpread) {
  const Floats x = constant_rows();
  EXPECT_EQ(count_nonzero(nn::layer_norm(x, 1, 0)).item(), 0);
  EXPECT_EQ(count_nonzero(var(x, 1)).item(), 0);
  EXPECT_EQ(count_nonzero(slope(x, [](const Floats& at) { return var(at, 1); })).item(), 0);
  EXPECT_EQ(count_nonzero(slope(x, [](const Floats& at) { return stddev(at, 1); })).item(), 0);
  EXPECT_TEXT(slope(tensor({2.0F, 2.0F}), [](const Floats& at) { return stddev(at); }), "[0. 0.]");
}

TEST_P(Ranges, RowsThatVaryInTheirLastBitAreNormalised) {
  const float low = 1234.567F;
  const Floats x = tile(tensor({low, std::nextafter(low, inf)}), {384});
  expect_near(nn::layer_norm(x, 1, 0, 0)(slice(0, 2)), {-1, 1});
  const double gap = std::nextafter(low, inf) - low;
  expect_near(slope(x, [](const Floats& at) { return var(at); })(slice(0, 2)),
              {-gap / 768, gap / 768});
}

TEST_P(Ranges, PowersHaveEveryGradientThatFits) {
  const Floats x = tensor({1e-4F, 1e4F, -1e4F});
  expect_near(slope(x, [](const Floats& at) { return pow(at, -6); }), {-6e28, -6e-28, 6e-28});
  expect_near(slope(tensor({1e-12F}), [](const Floats& at) { return pow(at, -2); }), {-2e36});
  EXPECT_TEXT(slope(tensor({0.0F, inf}), [](const Floats& at) { return -pow(at, -3); }),
              "[inf 0.]");
  expect_near(slope(x, [](const Floats& at) { return real(pow(complex(at, 0), -6)); }),
              {-6e28, -6e-28, 6e-28});
  const auto root = [](const Floats& at) { return at * rsqrt(at); };
  expect_near(slope(tensor({1e-30F, 1e30F}), root), {0.5e15, 0.5e-15});
}

TEST_P(Ranges, TheSignOfAComplexZeroHasAGradient) {
  const auto direction = [](const Floats& at) { return real(sign(complex(at, at))); };
  EXPECT_EQ(slope(tensor({0.0F}), direction).item(), 0);
}

TEST_P(Ranges, AZeroFactorCancelsGradientsThatOverflow) {
  const Floats x = arange<float>(400);
  EXPECT_TEXT(flatnonzero(slope(x, [](const Floats& at) { return prod(at); })), "[0]");
  EXPECT_TEXT(flatnonzero(slope(x, [](const Floats& at) { return cumprod(at); })), "[0]");
}

TEST_P(Ranges, FillersWinNoGradient) {
  const auto pooled = [](const Floats& at) {
    return nn::max_pool(at, 3, {.stride = 1, .padding = 1});
  };
  EXPECT_TEXT(slope(tensor({-inf, -inf, 2.0F, 1.0F}, {1, 1, 4}), pooled), "[[[1. 0. 3. 0.]]]");
  EXPECT_TEXT(slope(Floats(full<float>({1, 1, 3, 3}, -inf)), pooled),
              "[[[[4. 2. 0.] [2. 1. 0.] [0. 0. 0.]]]]");
  const auto dilated = [](const Floats& at) {
    return nn::max_pool(at, {2, 1}, {.stride = 1, .padding = {1, 0}, .dilation = 2});
  };
  EXPECT_TEXT(slope(Floats(full<float>({1, 1, 3, 1}, -inf)), dilated), "[[[[1.] [2.] [0.]]]]");
  EXPECT_TEXT(slope(tensor({nan, -inf, nan, nan, 3.0F, 3.0F}, {3, 2}),
                    [](const Floats& at) { return nanmax(at, 1); }),
              "[[0. 1.] [0. 0.] [0.5 0.5]]");
}

}  // namespace
}  // namespace kiln::test
