#include "api/support.hpp"

namespace kiln::test {
namespace {

using Views = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Views);

TEST_P(Views, Reshape) {
  const Tensor x = counting({2, 3});
  EXPECT_TEXT(reshape(x, {-1, 2}), "[[0 1] [2 3] [4 5]]");
  EXPECT_TEXT(flatten(transpose(x)), "[0 3 1 4 2 5]");
  EXPECT_EQ(expand_dims(x, {0, -1}).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(squeeze(zeros<int>({1, 2, 1})).shape(), Shape{2});
  EXPECT_EQ(squeeze(zeros<int>({1, 2, 1}), -1).shape(), (Shape{1, 2}));
  EXPECT_EQ(reshape(zeros<int>({0, 3}), {3, -1}).shape(), (Shape{3, 0}));
  EXPECT_ERROR(reshape(x, {4, -1}), ShapeError, "reshape: the shape (2, 3) cannot become (4, -1)");
  EXPECT_ERROR(reshape(x, {-1, -1}), ShapeError, "cannot become");
  EXPECT_ERROR(reshape(zeros<int>(0), {0, -1}), ShapeError, "cannot become");
  EXPECT_ERROR(reshape(x, {6, 1LL << 32, 1LL << 32}), ShapeError, "too many");
  EXPECT_ERROR(squeeze(x, 0), ShapeError, "squeeze: axis 0");
  EXPECT_ERROR(expand_dims(zeros<int>(std::vector(16, 1)), 0), ShapeError, "at most 16");
}

TEST_P(Views, PermuteAndBroadcast) {
  const Tensor x = counting({2, 1, 3});
  EXPECT_TEXT(transpose(x, {2, 0, -2}), "[[[0] [3]] [[1] [4]] [[2] [5]]]");
  EXPECT_EQ(swapaxes(x, 0, 1).shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(moveaxis(x, 0, -1).shape(), (Shape{1, 3, 2}));
  EXPECT_TEXT(broadcast_to(counting(2), {2, 2}), "[[0 1] [0 1]]");
  EXPECT_ERROR(transpose(x, {0, 1}), ShapeError, "transpose: the axes (0, 1)");
  EXPECT_ERROR(transpose(x, {0, 1, -3}), ShapeError, "given twice");
  EXPECT_ERROR(broadcast_to(x, {1, 1, 3}), ShapeError, "(2, 1, 3) does not broadcast to (1, 1, 3)");
}

TEST_P(Views, FlipAndRoll) {
  const Tensor x = counting({2, 3});
  EXPECT_TEXT(flip(x), "[[5 4 3] [2 1 0]]");
  EXPECT_TEXT(flip(x, -1), "[[2 1 0] [5 4 3]]");
  EXPECT_TEXT(roll(x, -7, 1), "[[1 2 0] [4 5 3]]");
  EXPECT_TEXT(roll(x, 1), "[[5 0 1] [2 3 4]]");
  EXPECT_TEXT(roll(x, {1, 2}, {0, 1}), "[[4 5 3] [1 2 0]]");
  EXPECT_TEXT(roll(zeros<int>(0), 3, 0), "[]");
  EXPECT_ERROR(flip(x, 2), ShapeError, "flip: axis 2 is out of range for the shape (2, 3)");
  EXPECT_ERROR(roll(x, {1, 2, 3}, {0, 1}), ShapeError, "do not match");
}

TEST_P(Views, Pad) {
  const Tensor x = tensor({1, 2, 3});
  EXPECT_TEXT(pad(x, {{1, 2}}, {.value = 9}), "[9 1 2 3 9 9]");
  EXPECT_TEXT(pad(x, 2, {.mode = Pad::edge}), "[1 1 1 2 3 3 3]");
  EXPECT_TEXT(pad(x, {5, 2}, {.mode = Pad::reflect}), "[2 1 2 3 2 1 2 3 2 1]");
  EXPECT_TEXT(pad(x, {4, 2}, {.mode = Pad::symmetric}), "[3 3 2 1 1 2 3 3 2]");
  EXPECT_TEXT(pad(x, {4, 1}, {.mode = Pad::wrap}), "[3 1 2 3 1 2 3 1]");
  EXPECT_TEXT(pad(ones<int>({1, 1}), {{1, 0}, {0, 2}}), "[[0 0 0] [1 0 0]]");
  EXPECT_TEXT(pad(Tensor<int>(), std::vector{std::pair{1, 1}}), "[0 0]");
  EXPECT_ERROR(pad(x, {{-1, 0}}), ValueError, "(-1, 0) is negative");
  EXPECT_ERROR(pad(x, {{1, 1}, {1, 1}}), ShapeError, "2 pairs");
  EXPECT_ERROR(pad(Tensor<int>(), 1, {.mode = Pad::wrap}), ShapeError, "no element");
  EXPECT_ERROR(pad(x, std::numeric_limits<std::int64_t>::max()), ShapeError, "too large");
}

TEST_P(Views, JoinAndSplit) {
  const Tensor x = counting({2, 2});
  EXPECT_TEXT(concatenate({x, x * 2, zeros<int>({2, 0})}, -1), "[[0 1 0 2] [2 3 4 6]]");
  EXPECT_TEXT(stack({x(0), x(1) + 1}, 1), "[[0 3] [1 4]]");
  EXPECT_TEXT(split(x, 2, 1)[1], "[[1] [3]]");
  const std::vector parts = split(counting(5), {2, 9});
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(text(parts[0]) + text(parts[1]) + text(parts[2]), "[0 1][2 3 4][]");
  EXPECT_EQ(split(counting(5), {2}).size(), 2);
  EXPECT_ERROR(concatenate({x, counting({1, 3})}), ShapeError, "(2, 2) and (1, 3)");
  EXPECT_ERROR(concatenate({x, counting(2)}, 1), ShapeError, "(2, 2) and (2,)");
  EXPECT_ERROR(stack({x, x(0)}), ShapeError, "stack");
  EXPECT_ERROR(stack(std::vector<Tensor<int>>()), ValueError, "no tensors");
  EXPECT_ERROR(split(x, 3), ShapeError, "3 equal sections");
}

TEST_P(Views, JoinHundredsOfTensors) {
  std::vector<Tensor<int>> parts;
  parts.reserve(300);
  for (int i = 0; i < 300; ++i) parts.push_back(tensor({2 * i, (2 * i) + 1}));
  EXPECT_EQ(concatenate(parts).to_vector(), counting(600).to_vector());
}

TEST_P(Views, JoinManyLongTensorsWithoutTemporaries) {
  const Tensor whole = counting({2, 40 * 512});
  std::vector<Tensor<int>> parts = split(whole, 40, 1);
  eval(parts);
  reset_stats();
  const auto before = stats().live_bytes;
  EXPECT_EQ(concatenate(parts, 1).to_vector(), whole.to_vector());
  EXPECT_LT(stats().peak_bytes - before, whole.size() * 4 * 3 / 2);
  EXPECT_EQ(stack(parts, 1).to_vector(), whole.to_vector());
}

TEST_P(Views, RepeatAndSlide) {
  const Tensor x = counting({2, 2});
  EXPECT_TEXT(tile(x, 2), "[[0 1 0 1] [2 3 2 3]]");
  EXPECT_TEXT(tile(counting(2), {2, 1}), "[[0 1] [0 1]]");
  EXPECT_TEXT(repeat(x, 2, 0), "[[0 1] [0 1] [2 3] [2 3]]");
  EXPECT_TEXT(repeat(x, 2), "[0 0 1 1 2 2 3 3]");
  EXPECT_TEXT(sliding_window(counting({3, 2}), 2, 0), "[[[0 2] [1 3]] [[2 4] [3 5]]]");
  EXPECT_TEXT(as_strided(x, {2, 2}, {-2, 1}, 2), "[[2 3] [0 1]]");
  EXPECT_ERROR(repeat(x, -1, 0), ValueError, "repeat: the count -1");
  EXPECT_ERROR(sliding_window(x, 3, 0), ShapeError, "a window of 3");
  EXPECT_ERROR(as_strided(x, {2, 2}, {2, 1}, 1), IndexError, "reach element 4");
  EXPECT_ERROR(as_strided(x, 5, 1LL << 62), IndexError, "as_strided");
  EXPECT_ERROR(as_strided(x, 2, -1), IndexError, "reach element -1");
}

TEST_P(Views, RepeatAtTheHighestRank) {
  const Tensor x = counting({2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2});
  EXPECT_TEXT(squeeze(tile(x, 2)), "[[0 1 0 1] [2 3 2 3]]");
  EXPECT_TEXT(squeeze(repeat(x, 2, 0)), "[[0 1] [0 1] [2 3] [2 3]]");
  EXPECT_TEXT(squeeze(repeat(x, 2, -1)), "[[0 0 1 1] [2 2 3 3]]");
  EXPECT_ERROR(expand_dims(x, 0), ShapeError, "expand_dims: the shape (2, 1, ");
  EXPECT_ERROR(stack({x, x}), ShapeError, "stack: the shape (2, 1, ");
}

TEST_P(Views, ALoopThatFillsRowsNeedsFewKernels) {
  const Tensor step = counting({100});
  Tensor state = step;
  Tensor rows = counting({20, 100});
  for (int i = 0; i < 20; ++i) {
    state = state + step;
    rows(i) = state;
  }
  reset_stats();
  eval(rows);
  EXPECT_LE(stats().kernels_compiled + stats().disk_cache_hits, 10);
  EXPECT_EQ(rows(-1, 2).item(), 42);
}

TEST_P(Views, TheGradientsOfFilledRowsShareTheirWork) {
  constexpr int count = 450;
  const std::vector parts(count, counting<float>({2}));
  const auto loss = [](const std::vector<Tensor<float>>& given) {
    Tensor rows = zeros<float>({count, 2});
    for (int i = 0; i < count; ++i) rows(i) = given[i];
    return sum(square(rows));
  };
  reset_stats();
  const auto [gradients] = grad(loss)(parts);
  eval(gradients);
  EXPECT_LT(stats().kernels_launched, 5 * count);
  EXPECT_TEXT(gradients.front() + gradients.back(), "[0. 4.]");
}

TEST_P(Views, NeverEndAKernel) {
  const Tensor x = counting({4, 6});
  EXPECT_FUSED_KERNELS(1,
                       roll(pad(transpose(reshape(x + 1, {3, 8})), 1), 2, 0)(slice(1, {}, 2)) * 2);
}

TEST_P(Views, StackAndUnstack) {
  const Tensor x = counting({2, 2});
  EXPECT_TEXT(hstack({x, x * 2}), "[[0 1 0 2] [2 3 4 6]]");
  EXPECT_TEXT(hstack({x(0), x(1, 1)}), "[0 1 3]");
  EXPECT_TEXT(vstack({x, x(1)}), "[[0 1] [2 3] [2 3]]");
  EXPECT_TEXT(vstack(unstack(x, 1)), "[[0 2] [1 3]]");
  EXPECT_TRUE(unstack(zeros<int>({0, 2})).empty());
  const auto [rows, columns] = broadcast_arrays(counting({2, 1}), tensor({0.5, 1.5}));
  EXPECT_EQ(text(rows) + text(columns), "[[0 0] [1 1]][[0.5 1.5] [0.5 1.5]]");
  EXPECT_ERROR(vstack({x, counting(3)}), ShapeError, "vstack: the shapes");
  EXPECT_ERROR(broadcast_arrays(x, counting(3)), ShapeError, "broadcast_arrays: ");
}

TEST_P(Views, RepeatByATensorOfCounts) {
  const Tensor x = counting({3, 2});
  EXPECT_TEXT(repeat(x, tensor({2, 0, 1}), 0), "[[0 1] [0 1] [4 5]]");
  EXPECT_EQ(repeat(x, tensor(0)).shape(), Shape(0));
  EXPECT_ERROR(repeat(x, tensor({1, -1}), 1), ValueError, "negative");
  EXPECT_ERROR(repeat(x, tensor({1, 1}), 0), ShapeError, "repeat: ");
}

}  // namespace
}  // namespace kiln::test
