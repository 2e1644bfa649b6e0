// Chains of views whose indices grow long or wide, and arguments near the limits of 64 bits.

#include <numeric>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using ViewChains = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(ViewChains);

constexpr std::int64_t two_to(int power) { return std::int64_t{1} << power; }
constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();

/// 0, 1, 2, ... after that many turns of `reshape(transpose(x), {3, -1})`, each adding `step`.
std::vector<int> shuffled(int columns, int turns, int step = 0) {
  std::vector<int> values(std::size_t{3} * columns);
  std::iota(values.begin(), values.end(), 0);
  for (; turns > 0; --turns) {
    const std::vector<int> old = values;
    for (std::size_t i = 0; i < old.size(); ++i)
      values[i] = old[(i % 3 * columns) + (i / 3)] + step;
  }
  return values;
}

TEST_P(ViewChains, ShuffleRightly) {
  for (const auto& [columns, turns] : {std::pair{100000, 4}, {1000, 7}, {100003, 30}}) {
    Tensor x = counting({3, columns});
    for (int turn = 0; turn < turns; ++turn) x = reshape(transpose(x), {3, -1});
    const std::vector<int> values = x.to_vector();
    EXPECT_TRUE(values == shuffled(columns, turns)) << columns << " columns, " << turns << " turns";
    if (turns == 4) {
      EXPECT_EQ(values[18447], 189116);
    }
  }
}

TEST_P(ViewChains, ShuffleRightlyBetweenArithmetic) {
  Tensor x = counting({3, 100003});
  for (int turn = 0; turn < 30; ++turn) x = reshape(transpose(x + 1), {3, -1});
  EXPECT_TRUE(x.to_vector() == shuffled(100003, 30, 1));
}

TEST_P(ViewChains, ReadAFewElementsOfATensorThatCouldNotBeStored) {
  const std::int64_t columns = two_to(40) + 1;
  Tensor x = reshape(arange<std::int64_t>(3 * columns), {3, columns});
  for (int turn = 0; turn < 20; ++turn) x = reshape(transpose(x), {3, -1});
  std::vector<std::int64_t> expected{columns + 77, columns + 78};
  for (std::int64_t& i : expected) {
    for (int turn = 0; turn < 20; ++turn) i = (i % 3 * columns) + (i / 3);
  }
  EXPECT_EQ(x(1, slice(77, 79)).to_vector(), expected);
}

TEST_P(ViewChains, StoreAViewWhoseIndexWouldOverflow) {
  // Outside the padding, the index into the range would reach 2^97.
  const Tensor ends = arange<std::int64_t>(two_to(57) + 1)(slice(0, {}, two_to(57)));
  const Tensor padded = pad(ends + 0, two_to(40), {.value = -1});
  EXPECT_EQ(padded(slice(1, {}, two_to(40))).to_vector(), (std::vector{-1L, two_to(57), -1L}));
  const Tensor bare = pad(ends, two_to(40), {.value = -1});
  EXPECT_EQ(bare(slice(1, {}, two_to(40))).to_vector(), (std::vector{-1L, two_to(57), -1L}));
}

TEST_P(ViewChains, TakeHugeArguments) {
  const Tensor x = counting(5);
  EXPECT_TEXT(roll(x, most), "[3 4 0 1 2]");
  EXPECT_TEXT(roll(x, -most - 1), "[3 4 0 1 2]");
  EXPECT_TEXT(x(slice(1, {}, most)), "[1]");
  EXPECT_TEXT(x(slice(most, -most - 1, -most - 1)), "[4]");
  EXPECT_TEXT(as_strided(x, {1, 2}, {most, 3}, 1), "[[1 4]]");
  EXPECT_TEXT(repeat(x, two_to(55), 0)(slice(7, {}, two_to(56))), "[0 2 4]");
  EXPECT_TEXT(tile(x, two_to(55))(slice(-3, {})), "[2 3 4]");
  EXPECT_TEXT(pad(x, two_to(57), {.mode = Pad::reflect})(slice(0, 6)), "[0 1 2 3 4 3]");
  EXPECT_TEXT(pad(x, two_to(57), {.mode = Pad::wrap})(slice({}, {}, two_to(57))), "[3 0 2]");
}

TEST(HugeArguments, AreRefusedAtTheCall) {
  const Tensor x = counting<float>(5);
  EXPECT_ERROR(pad(x, most), ShapeError, "pad: an extent of");
  EXPECT_ERROR(pad(x, two_to(61)), ShapeError, "too many elements");
  EXPECT_ERROR(repeat(x, most, 0), ShapeError, "repeat: an extent of");
  EXPECT_ERROR(tile(x, {two_to(32), two_to(32)}), ShapeError, "too many elements");
  EXPECT_ERROR(as_strided(x, {3, 3}, {most, -most}), IndexError, "as_strided");
  const Tensor cube = ones<float>({1, 1, 2, 2, 2});
  EXPECT_ERROR(nn::conv(cube, cube, {.stride = two_to(30), .padding = two_to(30)}), ShapeError,
               "more than 2^58 elements");
  EXPECT_ERROR(nn::conv_backward_data(ones<float>({1, 1, 1, 1, 1}), cube, {1, 1, 2, 2, 2},
                                      {.stride = two_to(30)}),
               ShapeError, "more than 2^58 elements");
  EXPECT_ERROR(nn::max_pool(cube, two_to(30), {.padding = two_to(29)}), ShapeError, "too many");
}

}  // namespace
}  // namespace kiln::test
