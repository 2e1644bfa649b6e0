#include <cmath>
#include <numeric>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using HardCases = OnEveryDevice;
KILN_ON_EVERY_DEVICE(HardCases);

constexpr Slice backwards = slice({}, {}, -1);

template <class T>
Tensor<T> stored(Tensor<T> x) {
  eval(x);
  return x;
}

TEST_P(HardCases, BroadcastARangeOfOneElement) {
  EXPECT_TEXT(full<int>(4, 10) + arange<int>(1), "[10 10 10 10]");
  EXPECT_TEXT(full<int>(4, 10) + stored(arange<int>(1)), "[10 10 10 10]");
}

TEST_P(HardCases, TransposeAStoredTranspose) {
  const Tensor m = counting({2, 3});
  EXPECT_TEXT(m + transpose(stored(transpose(m))), "[[0 2 4] [6 8 10]]");
}

TEST_P(HardCases, ReduceScanAndSortNothing) {
  const Tensor x = zeros<float>({0, 5});
  EXPECT_EQ(stored(min(x, 1)).shape(), Shape{0});
  EXPECT_ERROR(min(x, 0), ShapeError, "min");
  EXPECT_EQ(sum(x).item(), 0);
  EXPECT_EQ(stored(cumsum(zeros<float>({3, 0}), 1)).shape(), (Shape{3, 0}));
  EXPECT_EQ(stored(sort(zeros<float>({3, 0}), 1)).shape(), (Shape{3, 0}));
}

TEST_P(HardCases, PropagateNaNToTheMaximum) {
  const Tensor v = tensor({2.0F, 9.0F, nan, 4.0F});
  EXPECT_TEXT(max(v), "nan");
  EXPECT_EQ(argmax(v).item(), 2);
}

TEST_P(HardCases, WrapIntegers) {
  EXPECT_TEXT(tensor({std::numeric_limits<int>::min(), 7}) / tensor({-1, -2}), "[-2147483648 -3]");
  EXPECT_EQ((-tensor<std::uint8_t>({3}) + tensor({0.5F})).item(), 253.5F);
}

TEST_P(HardCases, TellWhichNodeAnEdgePointsTo) {
  const auto read = [](bool minus_q) {
    const Tensor a = tensor({1});
    const Tensor p = a + tensor({2});
    const Tensor q = a + tensor({4});
    return (p * q - (minus_q ? q : p)).item();
  };
  EXPECT_EQ(read(true), 10);
  EXPECT_EQ(read(false), 12);
}

TEST_P(HardCases, CentreAMillionValuesInLinearTime) {
  const Tensor v = arange<double>(1'000'000);
  EXPECT_NEAR(mean(pow(v - mean(v), 2)).item(), (1e12 - 1) / 12, 1e-2);
}

TEST_P(HardCases, SumMoreTensorsThanAKernelHasArguments) {
  std::vector<Tensor<int>> terms;
  terms.reserve(3000);
  for (int k = 0; k < 3000; ++k) terms.push_back(tensor(std::vector(8, k)));
  Tensor total = zeros<int>(8);
  for (const Tensor<int>& term : terms) total += term;
  EXPECT_THAT(total.to_vector(), testing::Each(4498500));
}

TEST_P(HardCases, EndALinspaceExactly) { EXPECT_EQ(linspace<double>(0, 1, 50)(-1).item(), 1); }

TEST_P(HardCases, ReturnAnExpressionOfLocals) {
  const auto scaled = [] {
    const Tensor v = counting(3);
    const int k = 5;
    return v * k;
  };
  EXPECT_TEXT(scaled(), "[0 5 10]");
}

TEST_P(HardCases, KeepTheLastBitOfAScalar) {
  const double above_one = std::nextafter(1.0, 2.0);
  EXPECT_EQ((tensor({1.0}) * above_one).item(), above_one);
}

TEST_P(HardCases, ReverseInPlace) {
  for (const int n : {7, 1 << 21}) {
    Tensor v = counting(n);
    v(slice()) = v(backwards);
    std::vector<int> expected(static_cast<std::size_t>(n));
    std::iota(expected.rbegin(), expected.rend(), 0);
    EXPECT_TRUE(v.to_vector() == expected) << n;
  }
}

TEST_P(HardCases, AssignValuesAndNotReferences) {
  Tensor s = counting(3);
  Tensor d = zeros<int>(3);
  d(slice()) = s;
  s += 10;
  EXPECT_TEXT(d, "[0 1 2]");
  d(backwards) = 3 * s(backwards);
  EXPECT_TEXT(d, "[30 33 36]");
}

TEST_P(HardCases, ScanAnOddLengthExclusively) {
  const Tensor sums = cumsum(ones<float>(100'003), 0, {.exclusive = true});
  EXPECT_TRUE(sums.to_vector() == counting<float>(100'003).to_vector());
}

TEST_P(HardCases, SortZerosAsEqualAndNaNLast) {
  EXPECT_TEXT(argsort(tensor({0.0F, -nan, -0.0F, -3.0F})), "[3 0 2 1]");
}

}  // namespace
}  // namespace kiln::test
