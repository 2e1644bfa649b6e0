// Sums that must not drift, and products whose groups of factors leave the range of their type.

#include <cmath>
#include <complex>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using LongScans = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(LongScans);

using Complex = std::complex<float>;

/// Checks the running sums of tenths along an axis of a matrix.
void expect_tenths(const Tensor<float>& sums, int axis) {
  const Shape shape = sums.shape();
  const std::vector<float> got = sums.to_vector();
  double worst = 0;
  for (std::int64_t i = 0; i < std::ssize(got); i += 7) {
    const std::int64_t steps = (axis == 0 ? i / shape[1] : i % shape[1]) + 1;
    worst = std::max(worst, std::abs((got[i] / (0.1F * static_cast<double>(steps))) - 1));
  }
  EXPECT_LE(worst, 1e-6) << shape;
}

TEST_P(LongScans, SumsDoNotDrift) {
  const auto tenths = [](const Shape& shape) {
    Tensor x = tensor(std::vector(shape[0] * shape[1], 0.1F), shape);
    eval(x);
    return x;
  };
  expect_tenths(cumsum(tenths({1, 8'000'000}), 1), 1);
  expect_tenths(cumsum(tenths({64, 30'000}), 1), 1);
  for (const int columns : {3, 17, 300, 1100})
    expect_tenths(cumsum(tenths({2'000'000 / columns, columns}), 0), 0);
}

TEST_P(LongScans, SumsKeepTheirInfinities) {
  std::vector<float> x(5 * 300, 0.25F);
  x[0] = inf;
  EXPECT_TRUE(all(cumsum(tensor(x)) == inf).item());
  EXPECT_TEXT(cumsum(tensor(x, {300, 5}), 0)(-1, slice(0, 2)), "[inf 75.]");
}

TEST_P(LongScans, ProductsThatStartWithZeroStayZero) {
  const Tensor x = arange<float>(400);
  EXPECT_TRUE(all(cumprod(x) == 0).item());
  EXPECT_EQ(prod(x).item(), 0);
  EXPECT_TRUE(all(cumprod(arange<double>(200'000)) == 0).item());
  const Tensor z = complex(x, x);
  EXPECT_TRUE(all(cumprod(z) == 0).item());
  EXPECT_EQ(prod(z).item(), Complex());
}

TEST_P(LongScans, ProductsKeepTheirNans) {
  const Tensor t = arange<float>(400);
  for (const float bad : {nan, inf}) {
    const Tensor x = where(t == 300, bad, t);
    EXPECT_TRUE(all(isnan(cumprod(x)) == (t >= 300)).item());
    EXPECT_TRUE(all(isnan(real(cumprod(complex(x, t)))) == (t >= 300)).item());
    EXPECT_TRUE(std::isnan(prod(x).item()));
  }
}

TEST_P(LongScans, ProductsLeaveTheRangeOnlyInTheirResults) {
  const float least = std::numeric_limits<float>::denorm_min();
  const Tensor x = tensor({0x1p-100F, 0x1p100F, -0x1p100F, 0x1p100F, least, least, -0.5F, least,
                           0x1p127F, 0x1p127F, inf});
  EXPECT_EQ(cumprod(x).to_vector(),
            (std::vector{0x1p-100F, 1.0F, -0x1p100F, -inf, -0x1p51F, -0x1p-98F, 0x1p-99F, 0.0F,
                         0x1p-121F, 64.0F, inf}));
  EXPECT_EQ(prod(tensor({0x1p-1074, 3.0, 0x1p1000, 0x1p1000, 0x1p-1000, 0x1p-1000})).item(),
            0x3p-1074);
}

TEST_P(LongScans, RecurrencesAtRestStayAtRest) {
  const Tensor t = arange<int>(200'000);
  const Tensor b = astype<float>(t >= 199'998);
  const Tensor y = linear_recurrence(1.5F, b);
  EXPECT_EQ(sum(y == 0).item(), 199'998);
  EXPECT_EQ(y(-1).item(), 2.5F);
  const Tensor z = linear_recurrence(Complex(0, 1.5F), b);
  EXPECT_EQ(sum(z == 0).item(), 199'998);
  EXPECT_EQ(z(-1).item(), Complex(1, 1.5F));
  // A factor of zero brings it to rest.
  EXPECT_EQ(
      linear_recurrence(where(t == 70'000, 0, where(t < 70'000, 1.0F, 1.5F)), b, 0, 3)(-1).item(),
      2.5F);
}

TEST_P(LongScans, RecurrencesKeepTheirNans) {
  const Tensor t = arange<int>(5000);
  for (const float bad : {nan, inf}) {
    const Tensor a = where(t == 4096, bad, 1.5F);
    EXPECT_TRUE(all(isnan(linear_recurrence(a, 0)) == (t >= 4096)).item());
    EXPECT_TRUE(all(isnan(real(linear_recurrence(a, Complex()))) == (t >= 4096)).item());
  }
}

}  // namespace
}  // namespace kiln::test
