// Rows that are long enough for a GPU to treat them differently.

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using LongRows = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(LongRows);

TEST_P(LongRows, AreDividedByOneValueAsEachElementWouldBe) {
  if (device().backend() == "opencl") GTEST_SKIP() << "OpenCL's division need not round correctly";
  constexpr std::size_t rows = 512, length = 4096;
  std::mt19937 random(1);
  std::vector<float> divisors{0, -0.0F, INFINITY, NAN, 2, 6, -10, 14, 98, 1e-45F, 3e38F};
  while (divisors.size() < rows) divisors.push_back(std::bit_cast<float>(std::uint32_t(random())));
  // Small multiples of the least subnormal give quotients that are ties.
  std::vector<float> row{0, -0.0F, INFINITY, NAN};
  while (row.size() < length) {
    const auto bits = static_cast<std::uint32_t>(row.size() < 1000 ? row.size() : random());
    row.push_back(std::bit_cast<float>(bits));
  }
  const Tensor x = broadcast_to(tensor(row), {rows, length});
  const Tensor by = broadcast_to(tensor(divisors, {rows, 1}), {rows, length});
  eval(x, by);
  // The reduction gives each thread many elements of one row.
  const std::vector y = (x / max(by, 1, keepdims)).to_vector();
  for (std::size_t i = 0; i < y.size(); ++i) {
    const float quotient = row[i % length] / divisors[i / length];
    if (std::isnan(quotient) && std::isnan(y[i])) continue;
    ASSERT_EQ(std::bit_cast<std::uint32_t>(y[i]), std::bit_cast<std::uint32_t>(quotient))
        << row[i % length] << " / " << divisors[i / length];
  }
}

TEST_P(LongRows, HaveASoftmax) {
  constexpr std::int64_t length = 200'003;
  Tensor x = 20 * sin(counting<float>({3, length}));
  x(1, slice(5, {})) = -std::numeric_limits<float>::infinity();
  x(2, 9) = std::numeric_limits<float>::infinity();
  const std::vector in = x.to_vector();
  const std::vector out = nn::softmax(x).to_vector();
  for (const std::int64_t first : {std::int64_t{0}, length}) {
    double sum = 0;
    for (std::int64_t i = 0; i < length; ++i) sum += std::exp(double{in[first + i]});
    for (std::int64_t i = first; i < first + length; ++i) {
      const double expected = std::exp(double{in[i]}) / sum;
      ASSERT_NEAR(out[i], expected, 1e-5 * expected) << i;
    }
  }
  EXPECT_TRUE(std::isnan(out[2 * length]));
}

TEST_P(LongRows, AreScannedDownColumnsOfAnyWidth) {
  for (const std::int64_t width : {2, 3, 5, 10, 17, 40, 70}) {
    const std::int64_t length = (device().is_gpu() ? 16'000'000 : 100'000) / width;
    const Tensor x = counting({length, width}) % 7;
    eval(x);
    const std::vector sums = cumsum(x, 0).to_vector();
    for (std::int64_t i = 0; i < length * width; ++i)
      ASSERT_EQ(sums[i], (i < width ? 0 : sums[i - width]) + (i % 7)) << i << " of " << width;
  }
}

}  // namespace
}  // namespace kiln::test
