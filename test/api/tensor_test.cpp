#include <array>
#include <list>
#include <thread>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Tensors = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Tensors);

using Sum = decltype(Floats() + 1);
using Row = decltype(std::declval<Floats&>()(0));

static_assert(std::is_convertible_v<Sum, Floats> && !std::is_convertible_v<Sum, Tensor<double>>);
static_assert(!std::is_constructible_v<Tensor<double>, Floats>);
static_assert(!std::is_constructible_v<bool, Floats> && !std::is_constructible_v<bool, Sum>);
static_assert(!std::is_assignable_v<Sum&, Sum> && !std::is_assignable_v<Sum&, Floats>);
static_assert(std::is_assignable_v<Floats&, Sum> && !std::is_assignable_v<Floats, Floats>);
static_assert(std::is_assignable_v<Row, float> && std::is_assignable_v<Row, Row>);
static_assert(!std::is_assignable_v<Row&, float> && !std::is_assignable_v<Row&, Row>);
static_assert(!std::is_assignable_v<decltype(std::declval<const Floats&>()(0)), float>);
static_assert(!std::is_assignable_v<decltype(Floats()(0)), float>);
static_assert(!std::is_assignable_v<decltype(std::declval<Floats&>()(0)(0)), float>);
static_assert(!std::is_constructible_v<Shape, double> && !std::is_constructible_v<Axes, float>);

template <class X>
concept AddsInPlace = requires(X&& x) { std::forward<X>(x) += 1; };
static_assert(AddsInPlace<Floats&> && AddsInPlace<Row>);
static_assert(!AddsInPlace<Floats> && !AddsInPlace<const Floats&>);
static_assert(!AddsInPlace<Sum&> && !AddsInPlace<Row&>);

TEST_P(Tensors, KnowTheirShapeAndElements) {
  const Tensor x = tensor<std::int16_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.ndim(), 2);
  EXPECT_EQ(x.size(), 6);
  EXPECT_EQ(x.device(), device());
  EXPECT_EQ((x * 2).to_vector(), (std::vector<std::int16_t>{2, 4, 6, 8, 10, 12}));
  EXPECT_EQ((x > 4).to_vector(), (std::vector{false, false, false, false, true, true}));
  std::array<std::int16_t, 3> row{};
  x(1).copy_to(row);
  EXPECT_THAT(row, testing::ElementsAre(4, 5, 6));
  EXPECT_ERROR(x.copy_to(row), ShapeError, "copy_to: a tensor of shape (2, 3) has 6 elements");
  EXPECT_ERROR(x.item(), ShapeError, "item");
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_P(Tensors, AreEmptyByDefaultAndAfterAMove) {
  Tensor x = ones<float>(3);
  auto sum = x + x;
  auto row = x(slice(2));
  const std::tuple<Floats, Floats, Floats> taken{std::move(x), std::move(sum), std::move(row)};
  EXPECT_TEXT(std::get<1>(taken), "[2. 2. 2.]");
  for (const Floats& empty : {Floats(), x, Floats(sum), Floats(row), Floats(std::move(sum) * 2)}) {
    EXPECT_EQ(empty.shape(), Shape{0});
    EXPECT_TEXT(empty + 1, "[]");
  }
  x += 1;
  EXPECT_TRUE(x.to_vector().empty());
}
// NOLINTEND(bugprone-use-after-move)

TEST_P(Tensors, AreValues) {
  Tensor x = counting(3);
  const Tensor copy = x;
  const auto pending = x * 2;
  const auto snapshot = x(slice(1, {}));
  x += 10;
  x(2) = 0;
  EXPECT_TEXT(x, "[10 11 0]");
  EXPECT_TEXT(copy, "[0 1 2]");
  EXPECT_TEXT(pending, "[0 2 4]");
  EXPECT_TEXT(snapshot, "[1 2]");
}

TEST_P(Tensors, KeepTheirTypeAndShapeInCompoundAssignments) {
  Tensor x = tensor<std::int8_t>({100, 7});
  x += tensor<std::int64_t>({100, 1});
  EXPECT_TEXT(x, "[-56 8]");
  (((x -= 2) *= 2) /= 4) %= 10;
  EXPECT_TEXT(x, "[-9 3]");
  ((((x &= 7) |= 8) ^= 1) <<= 2) >>= 1;
  EXPECT_TEXT(x++, "[28 20]");
  EXPECT_ERROR(x += ones<int>({3, 2}), ShapeError, "(3, 2) cannot be assigned in place");
  EXPECT_ERROR(x += 128, ValueError, "128 does not fit int8_t");
  EXPECT_TEXT(--x, "[28 20]");
}

TEST_P(Tensors, ShareANamedExpression) {
  // Each line uses the last twice, so a tree would have 2^40 leaves.
  const auto twice = [](const auto& e) { return e + e; };
  const auto fourfold = [&](const auto& e) { return twice(twice(twice(twice(e)))); };
  Tensor x = tensor<std::int64_t>({1});
  for (int i = 0; i < 10; ++i) x = fourfold(x);
  EXPECT_EQ(x.item(), std::int64_t{1} << 40);

  const auto named = counting(4) * 3;
  const auto copy = named;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_FUSED_KERNELS(1, named);
  EXPECT_EQ(kernels_for(copy, Tensor(named)), 0);
}

TEST_P(Tensors, MayBeReadByManyThreads) {
  const Tensor x = counting(5);
  for (int round = 0; round < 20; ++round) {
    const auto expression = x * 2 + round;
    const auto picked = x(x > 2);
    std::array<int, 4> seen{};
    {
      std::vector<std::jthread> threads;
      threads.reserve(seen.size());
      for (int& slot : seen) {
        threads.emplace_back([&] { slot = expression.to_vector()[4] + picked.to_vector()[0]; });
      }
    }
    EXPECT_THAT(seen, testing::Each(11 + round));
  }
}

TEST_P(Tensors, EvaluateNestedResultsTogether) {
  const Tensor x = counting<float>(64);
  const std::tuple results{x + 1, std::vector<Floats>{x * 2, x * 3}};
  EXPECT_FUSED_KERNELS(1, results, x - 1);
  EXPECT_EQ(kernels_for(std::get<1>(results)[1]), 0);
}

TEST_P(Tensors, AreMadeFromRangesAtTheCall) {
  std::vector<long long> source{1, 2, 3, 4};
  const Tensor x = tensor(source, {2, 2});
  static_assert(holds<decltype(x), std::int64_t>);
  source[0] = 9;
  EXPECT_TEXT(x, "[[1 2] [3 4]]");
  EXPECT_TEXT(tensor<float>(std::list{1, 2}), "[1. 2.]");
  EXPECT_TEXT(tensor(std::vector{true, false}), "[True False]");
  EXPECT_TEXT(tensor<float16>({0.5, 2}), "[0.5 2.]");
  EXPECT_TEXT(tensor<int>({7}), "[7]");
  EXPECT_TEXT(tensor(2.5F), "2.5");
  EXPECT_EQ(tensor<int>({}, {2, 0}).shape(), (Shape{2, 0}));
  EXPECT_ERROR(tensor<int>({1, 2, 3}, {2, 2}), ShapeError,
               "3 elements do not fill the shape (2, 2)");
}

TEST_P(Tensors, AreFilled) {
  const Tensor x = counting({1, 2});
  EXPECT_TEXT(zeros<bool>(2), "[False False]");
  EXPECT_TEXT(ones<std::complex<float>>(1), "[1.+0.j]");
  EXPECT_TEXT(full<int>({}, 2.9), "2");
  EXPECT_TEXT(concatenate({zeros_like(x), ones_like(x), full_like(x, 7)}), "[[0 0] [1 1] [7 7]]");
  EXPECT_TEXT(eye<int>(2), "[[1 0] [0 1]]");
  EXPECT_TEXT(eye<int>(2, 3, 1), "[[0 1 0] [0 0 1]]");
  EXPECT_ERROR(full<std::uint8_t>(1, -1), ValueError, "full: the scalar -1 does not fit uint8_t");
  EXPECT_ERROR(zeros<int>({2, -3}), ShapeError, "zeros: the shape (2, -3) has a negative extent");
  EXPECT_ERROR(ones<int>({1LL << 32, 1LL << 32}), ShapeError, "too many elements");
  EXPECT_ERROR(ones<int>({1LL << 40, 1}) + ones<int>(1LL << 40), ShapeError, "too many elements");
  EXPECT_ERROR(zeros<int>({0, 1LL << 40, 1LL << 40}), ShapeError, "too many elements");
}

TEST_P(Tensors, CountAsNumPyDoes) {
  EXPECT_TEXT(arange<int>(3), "[0 1 2]");
  EXPECT_TEXT(arange<int>(-3), "[]");
  EXPECT_TEXT(arange<std::uint8_t>(255, 0, -100), "[255 155 55]");
  EXPECT_EQ(arange<std::uint8_t>(256)(-1).item(), 255);
  EXPECT_TEXT(arange<std::uint64_t>(~0ULL - 2, ~0ULL),
              "[18446744073709551613 18446744073709551614]");
  EXPECT_EQ(arange<double>(1, 1.3, 0.1).to_vector(),
            (std::vector{1.0, 1.1, 1.2000000000000002, 1.3000000000000003}));
  EXPECT_TEXT(linspace<float>(0, 1, 4, {.endpoint = false}), "[0. 0.25 0.5 0.75]");
  EXPECT_TEXT(linspace<int>(-1, 1, 5), "[-1 -1 0 0 1]");
  EXPECT_TEXT(linspace<double>(2, 3, 1), "[2.]");
  EXPECT_TEXT(linspace<std::complex<double>>(0, std::complex(2.0, 4.0), 3),
              "[0.+0.j 1.+2.j 2.+4.j]");
  EXPECT_ERROR(arange<int>(0, 5, 0), ValueError, "arange: from 0 to 5 in steps of 0");
  EXPECT_ERROR(arange<float>(nan), ValueError, "arange");
  EXPECT_ERROR(arange<std::uint8_t>(257), ValueError, "256 does not fit uint8_t");
  EXPECT_ERROR(linspace<float>(0, 1, -1), ValueError, "linspace: the count -1");
}

TEST_P(Tensors, SpanGrids) {
  const auto [x, y] = meshgrid(counting(3), counting<float>(2));
  EXPECT_TEXT(x, "[[0 1 2] [0 1 2]]");
  EXPECT_TEXT(y, "[[0. 0. 0.] [1. 1. 1.]]");
  const auto [i, j] = meshgrid(counting(3), counting(2), {.indexing = Indexing::ij});
  EXPECT_TEXT(10 * i + j, "[[0 1] [10 11] [20 21]]");
}

TEST(HostHalves, RoundOnceFromDouble) {
  EXPECT_EQ(float16(1 + 0x1p-11).bits(), 0x3c00);
  EXPECT_EQ(float16(1 + 0x1p-11 + 0x1p-40).bits(), 0x3c01);
  EXPECT_EQ(bfloat16(-1 - 0x1p-8 - 0x1p-40).bits(), 0xbf81);
  EXPECT_EQ(float16(1e300), inf);
  EXPECT_EQ(std::numeric_limits<float16>::max(), 65504);
}

}  // namespace
}  // namespace kiln::test
