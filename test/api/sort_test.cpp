#include "api/support.hpp"

namespace kiln::test {
namespace {

using Sorting = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Sorting);

TEST_P(Sorting, IsStableInBothDirections) {
  const Tensor x = tensor({2.0F, nan, 1.0F, 2.0F, -inf});
  EXPECT_TEXT(sort(x), "[-inf 1. 2. 2. nan]");
  EXPECT_TEXT(argsort(x), "[4 2 0 3 1]");
  EXPECT_TEXT(argsort(x, 0, {.descending = true}), "[1 0 3 2 4]");
}

TEST_P(Sorting, RunsAlongAnyAxis) {
  const Tensor x = tensor({3, 1, 2, 0, 5, -1}, {2, 3});
  EXPECT_TEXT(sort(x, 0), "[[0 1 -1] [3 5 2]]");
  const auto [values, positions] = topk(x, 2);
  EXPECT_EQ(text(values) + text(positions), "[[3 2] [5 0]][[0 2] [1 0]]");
  EXPECT_ERROR(topk(x, 3, 0), ValueError, "topk: k = 3");
  EXPECT_ERROR(sort(x, 2), ShapeError, "sort: axis 2");
}

TEST_P(Sorting, GivesPermutations) {
  const Tensor order = Philox(3).permutation(1000);
  EXPECT_EQ(sort(order).to_vector(), counting<std::int64_t>(1000).to_vector());
  EXPECT_LT(sum(order == arange<std::int64_t>(1000)).item(), 10);
}

}  // namespace
}  // namespace kiln::test
