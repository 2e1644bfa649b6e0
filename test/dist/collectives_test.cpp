#include <cmath>
#include <limits>

#include "dist/support.hpp"

namespace {

using kl::dist::Op;
using testing::ElementsAre;
using Collectives = InWorld;

/// Rows 0 to `count` of a whole whose element i is i.
kl::Tensor<int> rows(int first, int count) {
  return tabulate<int>({count, 2}, [&](int i) { return (2 * first) + i; });
}

template <class T>
void check_type(const kl::dist::Group& world) {
  const int size = world.size();
  const auto of_rank = [](int rank) {
    return tabulate<T>({3}, [=](int i) { return float(i * (rank + 1)); });
  };
  const kl::Tensor<T> x = of_rank(world.rank());
  const int ranks_sum = size * (size + 1) / 2;
  expect_same(world.all_reduce(x), of_rank(ranks_sum - 1));
  expect_same(world.broadcast(x, size - 1), of_rank(size - 1));
  expect_same(world.all_gather(x), tabulate<T>({3 * size}, [](int i) {
                const int rank = i / 3;
                return float(i % 3 * (rank + 1));
              }));
}

TEST_F(Collectives, TakeEveryElementType) {
#define CHECK_TYPE(T) check_type<T>(world);
  using kl::bfloat16, kl::float16;
  KILN_ELEMENT_TYPES(CHECK_TYPE)
#undef CHECK_TYPE
}

TEST_F(Collectives, ReduceWithEveryOperation) {
  const kl::Tensor x = kl::tensor<double>({rank + 1.0, -2});
  EXPECT_THAT(world.all_reduce(x, Op::prod).to_vector(),
              ElementsAre(std::tgamma(size + 1), std::pow(-2, size)));
  EXPECT_THAT(world.all_reduce(x, Op::min).to_vector(), ElementsAre(1, -2));
  EXPECT_THAT(world.all_reduce(x, Op::max).to_vector(), ElementsAre(size, -2));
  EXPECT_THAT(world.all_reduce(x, Op::mean).to_vector(), ElementsAre((size + 1) / 2.0, -2));
  EXPECT_THAT(world.all_reduce(kl::tensor<bool>({rank == 0, true}), Op::prod).to_vector(),
              ElementsAre(size == 1, true));
}

TEST_F(Collectives, ReduceAsKilnDoesAtTheLimits) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const kl::Tensor<float> x = kl::full<float>({}, rank == size / 2 ? nan : 1);
  EXPECT_TRUE(std::isnan(world.all_reduce(x, Op::max).item()));
  EXPECT_EQ(world.all_reduce(kl::tensor<std::int8_t>({127})).item(), std::int8_t(127 * size));
  // The sum would overflow the type.
  const kl::Tensor large = kl::tensor<kl::float16>({kl::float16(60000.0F)});
  EXPECT_EQ(float(world.all_reduce(large, Op::mean).item()), 60000);
}

TEST_F(Collectives, ShardAndGatherUnevenAndEmptyParts) {
  for (const int count : {0, 2, 7}) {
    const auto [first, mine] = world.part(count);
    EXPECT_EQ(mine, (count + size - 1 - rank) / size);
    const kl::Tensor part = world.shard(rows(0, count));
    expect_same(part, rows(int(first), int(mine)));
    expect_same(world.all_gather(part), rows(0, count));
    expect_same<int>(world.reduce_scatter(rows(0, count)), size * part);
  }
  expect_same(world.all_gather(rows(rank * (rank - 1) / 2, rank)), rows(0, size * (size - 1) / 2));
  expect_same(world.all_reduce(rows(0, 0)), rows(0, 0));
  expect_same(world.all_reduce(rows(0, 0), Op::max), rows(0, 0));
  expect_same(world.broadcast(rows(0, 0)), rows(0, 0));
}

TEST_F(Collectives, HalosAreRowsOfThePaddedWhole) {
  // The second has empty parts at the start and in the middle, and the first thin ones.
  for (const std::vector<int>& starts : {std::vector{0, 3, 4, 5}, std::vector{0, 0, 1, 1}}) {
    const int total = 6, first = starts[rank], end = rank + 1 < size ? starts[rank + 1] : total;
    using enum kl::Pad;
    for (const kl::Pad mode : {constant, edge, reflect, symmetric, wrap}) {
      for (const int width : {2, 7}) {
        if (width == 7 && mode != reflect && mode != wrap) continue;
        const std::vector whole =
            kl::pad(rows(0, total), {{width, width}, {0, 0}}, {mode, -1}).to_vector();
        const kl::Tensor halo =
            world.with_halo(rows(first, end - first), width, {.mode = mode, .value = -1});
        expect_same(halo, tabulate<int>({end - first + (2 * width), 2},
                                        [&](int i) { return whole[(2 * first) + i]; }));
      }
    }
  }
}

TEST_F(Collectives, APeriodicHaloWraps) {
  const kl::Tensor x = kl::tensor<int>({rank});
  EXPECT_THAT(world.with_halo(x, 1, {.periodic = true}).to_vector(),
              ElementsAre((rank + size - 1) % size, rank, (rank + 1) % size));
  expect_same(world.with_halo(x, 0), x);
}

TEST_F(Collectives, ReduceManyTensorsAtOnce) {
  const std::vector<kl::Tensor<int>> list{rows(0, 2), rows(0, 0), rows(5, 1)};
  const auto [sums, scalar] = world.all_reduce(std::tuple(list, kl::full<float>({}, 0.5)));
  for (std::size_t i = 0; i < list.size(); ++i) expect_same<int>(sums[i], size * list[i]);
  EXPECT_EQ(scalar.item(), 0.5F * float(size));
  EXPECT_TRUE(world.all_reduce(std::vector<kl::Tensor<int>>()).empty());
}

TEST_F(Collectives, WorkOnEitherSideFuses) {
  const kl::Tensor x = tabulate<float>({64}, [](int i) { return i; });
  kl::eval(x);
  kl::reset_stats();
  const kl::Tensor y = kl::abs(world.all_reduce((2 * x) + 1) - 3) * x;
  EXPECT_EQ(y.to_vector()[2], 2 * ((5 * size) - 3));
  EXPECT_LE(kl::stats().kernels_launched, 2);
  if (!x.device().is_gpu() || size == 1) {
    EXPECT_LE(kl::stats().transfers, x.device().backend() == "opencl" ? 2 : 0);
  }

  kl::reset_stats();
  const kl::Tensor wide = world.with_halo(x, 1, {.periodic = true});
  const kl::Tensor slope = wide(kl::slice(2, {})) - wide(kl::slice(0, -2));
  EXPECT_EQ(slope.to_vector()[0], 1 - 63);
  if (x.device().backend() == "cpu") {
    EXPECT_EQ(kl::stats().kernels_launched, 1);
  }
}

TEST_F(Collectives, StageAnotherDevice) {
  const std::vector<kl::Device> all = kl::devices();
  if (size != 2 || all.size() < 2) GTEST_SKIP() << "needs two ranks, and a device besides the CPU";
  // With the second, one rank is on the CPU.
  for (const kl::Device& device : {all[1], all[rank]}) {
    const kl::DeviceScope scope(device);
    const kl::Tensor x = rows(2 * rank, 2);
    expect_same(world.all_gather(x), rows(0, 4));
    expect_same(world.broadcast(x, 1), rows(2, 2));
    expect_same(world.all_reduce(x, Op::max), rows(2, 2));
    expect_same(world.all_reduce(x), tabulate<int>({2, 2}, [](int i) { return (2 * i) + 4; }));
    expect_same(world.with_halo(x, 1, {.periodic = true}),
                tabulate<int>({4, 2}, [&](int i) { return (i + 6 + (4 * rank)) % 8; }));
  }
}

using Large = InWorld;

TEST_F(Large, MessagesPassTwoGibibytes) {
  const std::int64_t count = (std::int64_t{1} << 29) + 1000;
  const auto is_ramp = [&](const kl::Tensor<int>& x, int slope) {
    return kl::all(x == slope * kl::arange<int>(count)).item();
  };
  const kl::Tensor<int> x = kl::arange<int>(count);
  EXPECT_TRUE(is_ramp(world.all_reduce(x), size));
  EXPECT_TRUE(is_ramp(world.broadcast(x, size - 1), 1));
  EXPECT_TRUE(is_ramp(world.all_gather(x(kl::slice(rank == 0 ? count : 0))), 1));
}

}  // namespace
