#include "api/support.hpp"

namespace kiln::test {
namespace {

using Subscripts = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Subscripts);

constexpr Slice whole = slice();

TEST_P(Subscripts, SliceAsPythonDoes) {
  const Tensor x = counting(6);
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  EXPECT_TEXT(x(slice(1, {}, 2)), "[1 3 5]");
  EXPECT_TEXT(x(slice(2)), "[0 1]");
  EXPECT_TEXT(x(slice(-2, ~0ULL)), "[4 5]");
  EXPECT_TEXT(x(slice({}, {}, -1)), "[5 4 3 2 1 0]");
  EXPECT_TEXT(x(slice(99, 0, -4)), "[5 1]");
  EXPECT_TEXT(x(slice(4, 2)), "[]");
  EXPECT_TEXT(x(slice(-most - 1, most, most)), "[0]");
  EXPECT_TEXT(x(slice({}, {}, -most - 1)), "[5]");
  EXPECT_ERROR(x(slice({}, {}, 0)), ValueError, "step is 0");
}

TEST_P(Subscripts, DropAndAddAxes) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TEXT(x(1, -1, 2U), "22");
  EXPECT_TEXT(x(ellipsis, 1), "[[1 5 9] [13 17 21]]");
  EXPECT_TEXT((x * 2)(1)(newaxis, whole, 0, newaxis), "[[[24] [32] [40]]]");
  EXPECT_EQ(x().shape(), x.shape());
  EXPECT_ERROR(x(0, -4), IndexError, "-4 is out of range for axis 1 of the shape (2, 3, 4)");
  EXPECT_ERROR(x(~0ULL), IndexError, "out of range");
  EXPECT_ERROR(x(0, 0, 0, 0), IndexError, "too many");
  EXPECT_ERROR(x(ellipsis, ellipsis), IndexError, "ellipses");
}

TEST_P(Subscripts, PlaceTheAxesOfIndexTensorsAsNumPyDoes) {
  const Tensor x = counting({2, 3, 4});
  const Tensor i = tensor({1, -1, 0});
  EXPECT_TEXT(x(1, i, i), "[17 23 12]");
  EXPECT_TEXT(x(whole, i, 0), "[[4 8 0] [16 20 12]]");
  EXPECT_TEXT(x(0, slice(2), i), "[[1 5] [3 7] [0 4]]");
  EXPECT_TEXT(x(i(slice(2), newaxis), 0, tensor<std::uint8_t>({0, 3})), "[[12 15] [12 15]]");
  EXPECT_TEXT(x(tensor(1), 2, slice({}, {}, -2)), "[23 21]");
  EXPECT_EQ(x(newaxis, whole, i, ellipsis, i).shape(), (Shape{3, 1, 2}));
  EXPECT_ERROR(x(i, counting(2)), ShapeError, "(3,) and (2,)");
}

TEST_P(Subscripts, EvaluateAMaskOnlyWhenItIsRead) {
  Tensor x = counting({2, 3});
  const auto launched = stats().kernels_launched;
  const auto odd = x(x % 2 == 1);
  x(x > 3) = -1;
  x(x == 1) += 10;
  x(whole, tensor({true, false, false})) -= sum(x);
  x(tensor({false, true})) *= tensor({1, 2, 3});
  EXPECT_EQ(stats().kernels_launched, launched);
  EXPECT_TEXT(odd, "[1 3 5]");
  EXPECT_TEXT(x, "[[-14 11 2] [-11 -2 -3]]");
}

TEST_P(Subscripts, MixMasksWithTheRest) {
  Tensor x = counting({2, 3});
  const Tensor ends = tensor({true, false, true});
  EXPECT_TEXT(x(whole, ends), "[[0 2] [3 5]]");
  EXPECT_TEXT(x(tensor({1, 0}), ends), "[3 2]");
  EXPECT_TEXT(x(tensor(true), 1), "[[3 4 5]]");
  EXPECT_EQ(x(x > 9).shape(), Shape{0});
  x(x > 3) = tensor({40, 50});
  x(0, ends) = 7;
  x(x < 4) += tensor({10, 20});
  EXPECT_ERROR(x(x == 7) = counting(3), ShapeError, "(3,) do not broadcast to (2,)");
  EXPECT_ERROR(x(ends), ShapeError, "a mask of shape (3,)");
  EXPECT_TEXT(x, "[[7 11 7] [23 40 50]]");
}

TEST_P(Subscripts, AssignSlices) {
  Tensor x = counting({3, 3});
  x(0) = x(2);
  x(whole, -1) += tensor({10, 20, 30});
  x(slice({}, {}, -2), 0) = tensor({1.9, -2.9}, {1, 2});
  x(1, slice(2)) *= 2;
  x(1, 1) /= 4;
  x(slice(0)) = 99;
  EXPECT_ERROR(x(0) = counting(2), ShapeError, "values of shape (2,) do not broadcast to (3,)");
  EXPECT_ERROR(x(0) += counting({2, 3}), ShapeError, "(2, 3)");
  EXPECT_ERROR(x(0) = 1LL << 40, ValueError, "does not fit");
  EXPECT_TEXT(x, "[[-2 7 18] [6 2 25] [1 7 38]]");
}

TEST_P(Subscripts, AssignThroughRepeatedIndicesAsNumPyDoes) {
  Tensor x = zeros<int>({2, 3});
  const Tensor i = tensor({2, 0, -1});
  x(0, i) = tensor({1, 2, 3});
  x(slice(1, 2), i) += 5;
  EXPECT_TEXT(x, "[[2 0 3] [5 0 5]]");
}

TEST_P(Subscripts, OutOfRangeSpoilOnlyTheirOwnResults) {
  const Tensor x = counting(4);
  const Tensor bad = x(tensor({1, 4})) + 1;
  const Tensor bad_write = put(x, tensor({-5}), 1);
  const Tensor good = x(tensor({1, -4})) + 1;
  eval(bad, bad_write, good);
  EXPECT_TEXT(good, "[2 1]");
  for (int i = 0; i < 2; ++i) EXPECT_THROW((void)bad.to_vector(), IndexError);
  EXPECT_THROW((void)sum(bad_write).item(), IndexError);
  EXPECT_ERROR(take(Tensor<int>(), tensor({0})), IndexError, "for the shape (0,)");
  EXPECT_TEXT(x, "[0 1 2 3]");
}

TEST_P(Subscripts, UpdateOneElementInPlace) {
  Tensor x = tensor(std::vector<int>(1 << 20));
  reset_stats();
  const auto live = stats().live_bytes;
  for (int i = 1; i <= 20; ++i) {
    x(i) = x(i - 1) + 1;
    eval(x);
  }
  EXPECT_EQ(x(20).item(), 20);
  EXPECT_LT(stats().peak_bytes - live, 1 << 20);
}

TEST_P(Subscripts, Take) {
  const Tensor x = counting({2, 3});
  EXPECT_TEXT(take(x, tensor({1, 1})), "[[3 4 5] [3 4 5]]");
  EXPECT_TEXT(take(x, tensor({2, 0}, {2, 1}), 1), "[[[2] [0]] [[5] [3]]]");
  EXPECT_TEXT(take(x, tensor(-1), 1), "[2 5]");
  EXPECT_TEXT(take_along_axis(x, tensor({2, 0}, {2, 1}), 1), "[[2] [3]]");
  EXPECT_TEXT(take_along_axis(x, tensor({1}, {1, 1}), 0), "[[3 4 5]]");
  EXPECT_ERROR(take_along_axis(x, counting(2), 1), ShapeError, "indices of shape (2,)");
  EXPECT_FUSED_KERNELS(1, sum(take(x * 2, counting(2) % 2) + 1, 1));
}

TEST_P(Subscripts, Scatter) {
  const Tensor x = full<int>(3, 5);
  const Tensor i = tensor({0, 2, 0});
  const Tensor v = tensor({1, 9, 7});
  EXPECT_TEXT(put(x, i, v), "[7 5 9]");
  EXPECT_TEXT(scatter_add(x, i, v), "[13 5 14]");
  EXPECT_TEXT(scatter_min(x, i, v), "[1 5 5]");
  EXPECT_TEXT(scatter_max(x, i, v), "[7 5 9]");
  EXPECT_TEXT(scatter_add(zeros<float>({3, 2}), i, tensor({1, 2})), "[[2. 4.] [0. 0.] [1. 2.]]");
  EXPECT_TEXT(scatter_add(zeros<std::complex<float>>(1), i * 0, std::complex(1.0, 2.0)),
              "[3.+6.j]");
  EXPECT_ERROR(put(x, i, counting(2)), ShapeError, "put: values of shape (2,)");
}

TEST_P(Subscripts, PutSeveralTensorsInOneKernel) {
  const Tensor order = tensor({2, 0, 1});
  const Tensor a = put(counting(3), order, counting(3), {.unique = true});
  const Tensor b = put(counting<float>(3), order, counting<float>(3) * 2, {.unique = true});
  EXPECT_FUSED_KERNELS(1, a, b);
  EXPECT_EQ(text(a) + text(b), "[1 2 0][2. 4. 0.]");
}

TEST_P(Subscripts, FindAndCount) {
  const Tensor x = tensor({0, 3, 0, 1, 3, 0}, {2, 3});
  EXPECT_TEXT(flatnonzero(x), "[1 3 4]");
  EXPECT_TEXT(stack(nonzero(x)), "[[0 1 1] [1 0 1]]");
  EXPECT_TEXT(flatnonzero(Tensor<float>()), "[]");
  EXPECT_TEXT(bincount(flatten(x)), "[3 1 0 2]");
  EXPECT_TEXT(bincount(x(1), tensor({0.5F, 2.0F, 4.0F}), 5), "[4. 0.5 0. 2. 0.]");
  EXPECT_TEXT(bincount(Tensor<int>(), 2), "[0 0]");
  EXPECT_ERROR(bincount(x(0) - 1), ValueError, "-1 is negative");
  EXPECT_ERROR(bincount(x), ShapeError, "one axis");
}

TEST_P(Subscripts, Search) {
  const Tensor sorted = tensor({1.0F, 2.0F, 2.0F, 5.0F, nan});
  const Tensor values = tensor({0.0F, 2.0F, 3.0F, inf, nan});
  EXPECT_TEXT(searchsorted(sorted, values), "[0 1 3 4 4]");
  EXPECT_TEXT(searchsorted(sorted, values, {.side = Side::right}), "[0 3 3 4 5]");
  EXPECT_TEXT(searchsorted(counting<std::uint8_t>(8), 300), "8");
  EXPECT_TEXT(searchsorted(Tensor<int>(), counting(2)), "[0 0]");
}

}  // namespace
}  // namespace kiln::test
