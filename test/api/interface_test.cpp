#include <algorithm>

#include "api/support.hpp"

// Rules that hold across the whole interface, rather than for one family of functions.

// Operators and functions are found from a namespace that knows nothing of Kiln's.
namespace elsewhere {
template <class X>
concept FindsOperators = requires(X x, std::ostream& out) {
  -x* x;
  sqrt(x);
  out << x;
};
static_assert(FindsOperators<decltype(kl::Tensor<float>() + 1)>);
static_assert(FindsOperators<decltype(kl::Tensor<float>()(0))>);
}  // namespace elsewhere

namespace kiln::test {
namespace {

using Interface = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Interface);

template <class... Errors>
constexpr bool are_errors = (std::derived_from<Errors, Error> && ...);
static_assert(std::derived_from<Error, std::runtime_error>);
static_assert(are_errors<ShapeError, ValueError, IndexError, DeviceError, OutOfMemory, IoError,
                         ParseError, InternalError>);

std::int64_t kernels_built() { return stats().kernels_compiled + stats().disk_cache_hits; }

TEST(Shapes, CountFromEitherEndAndCheckTheirRange) {
  Shape shape{std::size_t{2}, std::uint8_t{3}, 4LL};
  shape[-2] = 5;
  EXPECT_EQ(shape, (Shape{2, 5, 4}));
  EXPECT_EQ(shape[-1], 4);
  EXPECT_EQ(shape[0U], 2);
  EXPECT_ERROR(shape[3], IndexError, "[3] is out of range for a shape or a list of 3 axes");
  EXPECT_ERROR(shape[-4], IndexError, "[-4] is out of range");
  EXPECT_THROW((void)shape[~std::size_t{0}], IndexError);
  EXPECT_THROW((void)Shape().back(), IndexError);
}

TEST(TheNameGpu, IsTheFirstGpuOrSaysWhyThereIsNone) {
  const std::vector all = devices();
  if (const auto first = std::ranges::find_if(all, &Device::is_gpu); first != all.end()) {
    EXPECT_EQ(device("gpu"), *first);
  } else {
    EXPECT_ERROR(device("gpu"), DeviceError, "there is no GPU: cuda has no devices");
  }
}

TEST_P(Interface, NumbersAGraphsInputsInOrderOfFirstUse) {
  const Tensor older = counting(3);
  const Tensor newer = counting({2, 1});
  EXPECT_THAT(dump(Stage::graph, (newer - older) * newer),
              testing::AllOf(testing::HasSubstr("i32[2, 1] = input(0)"),
                             testing::HasSubstr("i32[3] = input(1)")));
}

TEST_P(Interface, ResetsTheCountersButNotTheLiveBytes) {
  const Tensor kept = counting(1000);
  EXPECT_EQ(max(kept + counting({100, 1000})).item(), 100'998);
  synchronize();
  const Stats before = stats();
  reset_stats();
  EXPECT_GT(before.peak_bytes, before.live_bytes);
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
  EXPECT_EQ(stats().peak_bytes, before.live_bytes);
  EXPECT_EQ(stats().kernels_launched + kernels_built() + stats().device_allocations, 0);
}

TEST_P(Interface, RunsNothingAtTheCall) {
  const Tensor x = counting<float>({2, 2});
  const Tensor i = tensor({1, 0});
  const Tensor image = reshape(x, {1, 1, 2, 2});
  Philox rng{1};
  reset_stats();
  const std::tuple pending{cumsum(sort(x)),
                           topk(x, 1),
                           searchsorted(x(0), x),
                           put(x, i, 1),
                           take(x, i),
                           x(i, i),
                           var(x),
                           split(matmul(x, x), 2),
                           isclose(x, 1),
                           rng.permutation(3),
                           nn::max_pool(nn::conv(image, image), 1),
                           nn::cross_entropy(x, i),
                           grad([](auto y) { return sum(y * y); })(x)};
  EXPECT_EQ(stats().kernels_launched, 0);
  EXPECT_TEXT(std::get<0>(pending), "[[0. 1.] [2. 5.]]");
}

TEST_P(Interface, CompilesNothingForASimilarSize) {
  const auto run = [](int rows, int columns) {
    const Tensor x = counting({rows, columns});
    EXPECT_EQ((x * 3 + x(0))(-1, -1).item(), (3 * rows * columns) + columns - 4);
    EXPECT_EQ(max(x + 2, 1).to_vector().back(), (rows * columns) + 1);
  };
  run(304, 720);
  const auto built = kernels_built();
  run(336, 752);
  EXPECT_EQ(kernels_built(), built);
}

TEST_P(Interface, RepeatsADeterministicScatterAdd) {
  Philox rng{2};
  const Tensor index = rng.integers<int>(50'000, 0, 3);
  const Tensor values = rng.normal<float>(50'000);
  eval(index, values);
  const auto sums = [&] {
    const OptionsScope scope{{.deterministic = true}};
    return scatter_add(zeros<float>(3), index, values);
  };
  EXPECT_THAT(dump(Stage::graph, sums()), testing::HasSubstr("deterministic=true"));
  EXPECT_EQ(sums().to_vector(), sums().to_vector());
}

TEST_P(Interface, NamesTheOperationThatWouldPassTheHighestRank) {
  const Tensor x = zeros<int>(std::vector(max_rank, 1));
  const Tensor i = zeros<int>({1, 1});
  const std::string why = ": it would take 17 axes, and a tensor has at most 16";
  EXPECT_ERROR(sliding_window(x, 1), ShapeError, "sliding_window" + why);
  EXPECT_ERROR(take(x, i), ShapeError, "take" + why);
  EXPECT_ERROR(scatter_add(x, i, 1), ShapeError, "scatter_add" + why);
  EXPECT_ERROR(x(newaxis), ShapeError, "index" + why);
  EXPECT_ERROR(x(i), ShapeError, "index" + why);
  EXPECT_ERROR(dot(i, x), ShapeError, "dot" + why);
  EXPECT_ERROR(meshgrid(i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i), ShapeError,
               "meshgrid" + why);
}

TEST_P(Interface, ReportsAHugeIndexAsItWasGiven) {
  const Tensor x = counting(4);
  const Tensor huge = tensor<std::uint64_t>({~0ULL});
  EXPECT_ERROR(x(~0ULL), IndexError, "18446744073709551615 is out of range");
  EXPECT_ERROR(x(huge).item(), IndexError, "18446744073709551615 is out of range");
  EXPECT_ERROR(put(x, huge, 1).to_vector(), IndexError, "18446744073709551615 is out of range");
  EXPECT_ERROR(x(tensor({-5})).item(), IndexError, "index -5 is out of range");
  EXPECT_ERROR(bincount(huge), ValueError, "18446744073709551615 is too large");
}

}  // namespace
}  // namespace kiln::test
