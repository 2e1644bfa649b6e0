#include "api/support.hpp"

namespace kiln::test {
namespace {

using Sets = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Sets);

TEST_P(Sets, HaveEachValueOnce) {
  const Tensor x = tensor({5, 1, 5, 3, 1, 5}, {2, 3});
  const auto [values, first, inverse, counts] = unique_all(x);
  EXPECT_EQ(text(values) + text(first) + text(counts), "[1 3 5][1 3 0][2 1 3]");
  EXPECT_TEXT(inverse, "[[2 0 2] [1 0 2]]");
  EXPECT_TEXT(std::get<1>(unique_inverse(x)), text(inverse));
  EXPECT_TEXT(std::get<1>(unique_counts(tensor(7))), "[1]");
  EXPECT_EQ(std::get<3>(unique_all(zeros<int>({2, 0}))).shape(), Shape(0));
}

TEST_P(Sets, TreatNansAsNumPyDoes) {
  const Tensor x = tensor({nan, 0.0F, nan, -0.0F});
  EXPECT_TEXT(unique(x), "[0. nan]");
  EXPECT_TEXT(std::get<1>(unique_counts(x)), "[2 1 1]");
  EXPECT_TEXT(isin(x, x), "[False True False True]");
  const Tensor z =
      unique(complex(tensor({1.0F, 0.0F, 1.0F, 1.0F}), tensor({2.0F, nan, 1.0F, 2.0F})));
  EXPECT_TEXT(imag(z), "[1. 2. nan]");
}

TEST_P(Sets, HaveMembers) {
  const Tensor x = tensor({-1.0F, 4.0F, 4.5F, 198.0F, 199.0F, nan});
  EXPECT_TEXT(isin(x, flip(2 * counting(100))), "[False True False True False False]");
  EXPECT_FALSE(any(isin(x, zeros<int>(0))).item());
}

TEST_P(Sets, ArgwhereGivesCoordinates) {
  EXPECT_TEXT(argwhere(counting({2, 3}) % 2), "[[0 1] [1 0] [1 2]]");
  EXPECT_EQ(argwhere(zeros<bool>({2, 2})).shape(), Shape({0, 2}));
  EXPECT_EQ(argwhere(tensor(3)).shape(), Shape({1, 0}));
}

}  // namespace
}  // namespace kiln::test
