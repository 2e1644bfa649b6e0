#include <algorithm>
#include <cmath>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Statistics = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Statistics);

TEST_P(Statistics, MediansAreNumPys) {
  const Tensor x = tensor({4, 1, 3, 2, 9, 7}, {2, 3});
  EXPECT_EQ(median(x).item(), 3.5);
  EXPECT_TEXT(median(x, 1, keepdims), "[[3.] [7.]]");
  EXPECT_TEXT(median(tensor({1.0F, nan, inf, inf, 3e38F, 3e38F}, {3, 2}), 1) / 3e38F,
              "[nan inf 1.]");
  EXPECT_TEXT(median(zeros<float>({2, 0}), 1), "[nan nan]");
  EXPECT_EQ(median(zeros<float>({0, 5000}), 1).shape(), Shape(0));
  EXPECT_ERROR(median(x, 2), ShapeError, "median: axis 2");
}

TEST_P(Statistics, QuantilesInterpolate) {
  const Tensor x = tensor({4, 1, 3, 2, 9, 7}, {2, 3});
  EXPECT_EQ(quantile(x, 0.25).item(), 2.25);
  EXPECT_TEXT(quantile(x, tensor({0.0, 0.75, 1.0, 1.5}), 1),
              "[[1. 2.] [3.5 8.] [4. 9.] [nan nan]]");
  EXPECT_TEXT(quantile(tensor({-inf, 1.0F, inf}), tensor({0.25, 0.5, 1.0})), "[-inf 1. inf]");
  EXPECT_ERROR(quantile(x, 50), ValueError, "q = 50 is not from 0 to 1");
  EXPECT_ERROR(quantile(x, nan), ValueError, "is not from 0 to 1");
}

/// Compares quantiles of long rows with those of the rows sorted on the host.
template <class T>
void check_selection(const Tensor<T>& rows) {
  const std::int64_t length = rows.shape()[1];
  const std::vector fractions{0.0, 0.3, 1.0};
  const Tensor found = quantile(rows, tensor(fractions), 1);
  EXPECT_THAT(explain(found), testing::Not(testing::HasSubstr("sort")));
  const std::vector got = astype<double>(found).to_vector();
  std::vector all = astype<double>(rows).to_vector();
  for (std::int64_t row = 0; row < rows.shape()[0]; ++row) {
    const auto first = all.begin() + (row * length);
    std::sort(first, first + length);
    for (std::size_t i = 0; i < fractions.size(); ++i) {
      const double place = fractions[i] * static_cast<double>(length - 1);
      const double want =
          std::lerp(first[std::lround(std::floor(place))], first[std::lround(std::ceil(place))],
                    place - std::floor(place));
      EXPECT_NEAR(got[(i * rows.shape()[0]) + row], want, 3e-7 * std::abs(want)) << row;
    }
  }
}

TEST_P(Statistics, LongRowsAreNotSorted) {
  Philox rng{5};
  check_selection<float>(rng.normal<float>({1, 70'002}));
  check_selection(rng.integers<std::int8_t>({2, 20'002}, -128, 5));
  check_selection<double>(rng.normal<double>({40, 3002}));
  Tensor spoiled = rng.normal<float>({1, 70'002});
  spoiled(0, 77) = -nan;
  EXPECT_TEXT(median(spoiled, 1), "[nan]");
}

TEST_P(Statistics, TheMedianOfALongRowHasAGradient) {
  const auto [slope] =
      grad([](const Tensor<float>& x) { return median(x); })(flip(counting<float>(5000)));
  EXPECT_TEXT(flatnonzero(slope), "[2499 2500]");
  EXPECT_EQ(max(slope).item(), 0.5);
}

TEST_P(Statistics, MayLeaveOutNans) {
  const Tensor x = tensor({1.0F, nan, 5.0F, nan, nan, nan}, {2, 3});
  EXPECT_TEXT(nanmean(x, 1), "[3. nan]");
  EXPECT_TEXT(nanvar(x, 1, {.keepdims = true, .ddof = 1}), "[[8.] [nan]]");
  EXPECT_TEXT(nanvar(x, 0, {.ddof = 1}), "[nan nan nan]");
  EXPECT_EQ(nanvar(complex(x, x)).item(), 8);
  EXPECT_EQ(nanmean(tensor({1, 2})).item(), 1.5);
}

TEST_P(Statistics, CovariancesAreNumPys) {
  const Tensor x = tensor({0, 1, 2, 4, 2, 0}, {2, 3});
  EXPECT_TEXT(cov(x), "[[1. -2.] [-2. 4.]]");
  EXPECT_TEXT(cov(transpose(x), {.rowvar = false, .ddof = 2}), "[[2. -4.] [-4. 8.]]");
  EXPECT_TEXT(corrcoef(x(0), x(1)), "[[1. -1.] [-1. 1.]]");
  EXPECT_EQ(cov(x(1)).item(), 4);
  EXPECT_EQ(cov(tensor({1e6F, 1e6F + 1, 1e6F + 2})).item(), 1);
  EXPECT_ERROR(cov(counting({1, 2, 3})), ShapeError, "more than two axes");
  EXPECT_ERROR(cov(x, counting(2)), ShapeError, "different numbers of observations");
}

template <class Pair>
std::string both(const Pair& pair) {
  return text(std::get<0>(pair)) + text(std::get<1>(pair));
}

TEST_P(Statistics, HistogramsAreNumPys) {
  const Tensor x = tensor({0.0F, 1.0F, 1.5F, 4.0F});
  EXPECT_EQ(both(histogram(x, 2)), "[3 1][0. 2. 4.]");
  EXPECT_EQ(both(histogram(x, 2, x)), "[2.5 4.][0. 2. 4.]");
  EXPECT_EQ(both(histogram(tensor({-1.0F, nan, inf, 1.0F, 2.0F}), 2, 0, 2)), "[0 2][0. 1. 2.]");
  EXPECT_EQ(both(histogram(x, 1, 1, 2, counting(4))), "[3][1. 2.]");
  EXPECT_EQ(both(histogram(x, tensor({1, 2, 4}))), "[2 1][1 2 4]");
  EXPECT_EQ(both(histogram(tensor({3, 3}), 2)), "[0 2][2.5 3. 3.5]");
  EXPECT_EQ(both(histogram(zeros<float>(0), 2)), "[0 0][0. 0.5 1.]");
  EXPECT_EQ(both(histogram(tensor({1.0F, nan}), 1)), "[0][nan nan]");
  EXPECT_ERROR(histogram(x, 0), ValueError, "not a positive number of bins");
  EXPECT_ERROR(histogram(x, 2, 1, 0), ValueError, "not a finite range");
  EXPECT_ERROR(histogram(x, 2, counting(3)), ShapeError, "weights of shape (3");
}

TEST_P(Statistics, AHistogramCountsByItsOwnEdges) {
  // Each edge, and the number just below it, many times over.
  const Tensor edges = std::get<1>(histogram(zeros<float>(0), 333, -0.7, 9.1));
  const Tensor x = tile(concatenate({edges, nextafter(edges, -inf)}), 50);
  std::vector<std::int64_t> want(333, 100);
  want.back() = 150;
  EXPECT_EQ(std::get<0>(histogram(x, 333, -0.7, 9.1)).to_vector(), want);
}

TEST_P(Statistics, DigitizeTakesEdgesInEitherOrder) {
  const Tensor x = tensor({0.0F, 1.0F, 2.5F, nan});
  EXPECT_TEXT(digitize(x, tensor({1, 2})), "[0 1 2 2]");
  EXPECT_TEXT(digitize(x, tensor({1, 2}), {.right = true}), "[0 0 2 2]");
  EXPECT_TEXT(digitize(x, tensor({2, 1})), "[2 1 0 0]");
  EXPECT_ERROR(digitize(x, counting({2, 2})), ShapeError, "digitize: edges");
}

}  // namespace
}  // namespace kiln::test
