#include "api/support.hpp"

namespace kiln::test {
namespace {

using Scans = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Scans);

TEST_P(Scans, RunEitherWay) {
  const Tensor x = tensor<std::int8_t>({100, 2, 30, 4, 5, 6}, {2, 3});
  EXPECT_TEXT(cumsum(x), "[[100 102 132] [4 9 15]]");
  EXPECT_TEXT(cumprod(x, 0), "[[100 2 30] [400 10 180]]");
  EXPECT_TEXT(cumsum(x, 1, {.exclusive = true, .reverse = true}), "[[32 30 0] [11 6 0]]");
  EXPECT_TEXT(cummin(x, 1, {.exclusive = true}), "[[127 100 2] [127 4 4]]");
  EXPECT_TEXT(cummax(x, 1, {.reverse = true}), "[[100 30 30] [6 6 6]]");
  EXPECT_TEXT(cummax(tensor({1.0F, nan, 3.0F})), "[1. nan nan]");
  EXPECT_ERROR(cumsum(x, -3), ShapeError, "cumsum: axis -3");
}

TEST_P(Scans, RunDownLongColumns) {
  for (const int columns : {3, 17, 101, 1100}) {
    const int rows = 1'500'000 / columns;
    const Tensor x = tile(arange<int>(columns), {rows, 1});
    eval(x);
    const auto steps = reshape(arange<std::int64_t>(1, rows + 1), {rows, 1});
    const Tensor once = cumsum(x, 0);
    EXPECT_TRUE(all(once == x * steps).item()) << columns;
    EXPECT_TRUE(all(cumsum(cumsum(x, 0), 0) * 2 == x * steps * (steps + 1)).item()) << columns;
  }
}

TEST_P(Scans, SolveLinearRecurrences) {
  const Tensor b = ones<float>({2, 3});
  EXPECT_TEXT(linear_recurrence(0.5, b(0)), "[1. 1.5 1.75]");
  EXPECT_TEXT(linear_recurrence(tensor({2, 3}), 1, 0, 10), "[21 64]");
  EXPECT_TEXT(linear_recurrence(tensor({1, 2}, {2, 1}), b), "[[1. 2. 3.] [1. 3. 7.]]");
  EXPECT_TEXT(linear_recurrence(1, b, -1, tensor({10, 20})), "[[11. 12. 13.] [21. 22. 23.]]");
  EXPECT_TEXT(linear_recurrence(1, b, 1, tensor({10, 20}, {2, 1}))(1), "[21. 22. 23.]");
  EXPECT_TEXT(linear_recurrence(2, b, 0, counting(3)), "[[1. 3. 5.] [3. 7. 11.]]");
  EXPECT_TEXT(linear_recurrence(std::complex(0.0, 1.0), b(0)), "[1.+0.j 1.+1.j 0.+1.j]");
  EXPECT_ERROR(linear_recurrence(1, b, 1, counting(3)), ShapeError, "initial values of shape (3,)");
}

TEST_P(Scans, FuseRandomWalksWithTheirFirstPassage) {
  const auto first_passage = [](double rho) {
    const Tensor walks = linear_recurrence(rho, Philox(1).normal<float>({256, 520}), -1, 3);
    return argmax(walks <= 0, -1);
  };
  reset_stats();
  const auto live = stats().live_bytes;
  EXPECT_FUSED_KERNELS(1, first_passage(0.9));
  EXPECT_EQ(stats().peak_bytes - live < std::int64_t{256} * 520, fused());
  const auto compiled = stats().kernels_compiled + stats().disk_cache_hits;
  eval(first_passage(0.5));
  EXPECT_EQ(stats().kernels_compiled + stats().disk_cache_hits, compiled);
}

TEST_P(Scans, TakeTheUsersOperator) {
  const Tensor x = tensor({3.0F, 4.0F, 5.0F, 12.0F}, {2, 2});
  const auto length = [](auto a, auto b) { return hypot(a, b); };
  EXPECT_TRUE(allclose(reduce(x, 0.0F, length, 1), tensor({5, 13})));
  EXPECT_EQ(reduce(x, 0, length, 0, keepdims).shape(), (Shape{1, 2}));
  EXPECT_TEXT(reduce(Tensor<int>(), 7, [](auto a, auto b) { return a & b; }), "7");
  EXPECT_TEXT(
      scan(counting(5), [](auto left, auto right) { return left ^ right; }, 0), "[0 1 3 0 4]");
  const auto last_nonzero = [](auto left, auto right) { return where(right, right, left); };
  EXPECT_TEXT(scan(tensor({0, 4, 0, 0, 2, 0}), last_nonzero), "[0 4 4 4 2 2]");
}

TEST_P(Scans, TakeTuples) {
  const auto compose = [](auto left, auto right) {
    auto [a1, b1] = left;
    auto [a2, b2] = right;
    return std::tuple{a1 * a2, a2 * b1 + b2};
  };
  const auto [as, bs] = scan(std::tuple{tensor({2}), counting<float>(4) + 1}, compose, 0);
  EXPECT_EQ(text(as) + text(bs), "[2 4 8 16][1. 4. 11. 26.]");

  const auto widen = [](auto a, auto b) {
    return std::tuple{minimum(std::get<0>(a), std::get<0>(b)), std::get<1>(a) + std::get<1>(b)};
  };
  const auto [least, total] =
      reduce(std::tuple{tensor({4.0F, 2.0F}), tensor({1, 2})}, std::tuple{inf, 0}, widen);
  EXPECT_FUSED_KERNELS(1, least, total);
  EXPECT_EQ(text(least) + " " + text(total), "2.0 3");
}

TEST_P(Scans, RestartAtSegments) {
  const Tensor starts = tensor({false, false, true, false, true});
  const auto add = [](auto left, auto right) { return left + right; };
  EXPECT_TEXT(segmented_scan(counting({2, 5}), starts, add, 1), "[[0 1 2 5 4] [5 11 7 15 9]]");
  const auto first = [](auto left, auto /*right*/) { return left; };
  EXPECT_TEXT(std::get<1>(segmented_scan(std::tuple{starts, counting(5)}, starts, first)),
              "[0 0 2 2 4]");
}

TEST_P(Scans, BroadcastWhatALambdaCaptures) {
  const Tensor x = full<int>({2, 3}, 4);
  const Tensor modulus = tensor({5, 7}, {2, 1});
  const auto add = [&](auto a, auto b) { return (a + b) % modulus; };
  EXPECT_TEXT(scan(x, add, 1), "[[4 3 2] [4 1 5]]");
  EXPECT_TEXT(reduce(x, 0, add, 1), "[2 5]");
  EXPECT_ERROR(scan(x, add, 0), ShapeError, "without varying along axis 0");
  EXPECT_ERROR(reduce(x, 0, add), ShapeError, "captured");
}

TEST_P(Scans, RefuseWhatIsNotElementwise) {
  const Tensor x = counting(3);
  EXPECT_ERROR(scan(x, [](auto a, auto b) { return max(a) + b; }), ValueError, "max: a lambda's");
  EXPECT_ERROR(scan(x, [](auto a, auto b) { return flip(a, 0) + b; }), ValueError, "element-wise");
  EXPECT_ERROR(scan(x, [&](auto a, auto b) { return x(a) + b; }), ValueError, "element-wise");
  EXPECT_THROW((void)scan(x, [](auto a, auto b) { return b + a.item(); }), ValueError);
}

TEST_P(Scans, LoopEachElementOnItsOwn) {
  const Tensor c = tensor<std::complex<float>>({{0, 0}, {1, 0}, {0.5, 0}});
  const auto [z, n] = while_loop(
      std::tuple{zeros_like(c), 0},
      [](auto value, auto steps) { return abs(value) < 2 && steps < 100; },
      [&](auto value, auto steps) { return std::tuple{value * value + c, steps + 1}; });
  EXPECT_FUSED_KERNELS(1, z, n);
  EXPECT_TEXT(n, "[100 2 5]");
  EXPECT_EQ(z(1).item(), std::complex<float>(2));
}

TEST_P(Scans, NestLoops) {
  const Tensor limit = tensor({0, 3, 5});
  const auto power_of_two_above = [](auto bound) {
    return while_loop(1, [&](auto p) { return p <= bound; }, [](auto p) { return p * 2; });
  };
  const auto [i, total] = while_loop(
      std::tuple{0, 0}, [&](auto k, auto /*sum*/) { return k < limit; },
      [&](auto k, auto so_far) { return std::tuple{k + 1, so_far += power_of_two_above(k)}; });
  EXPECT_EQ(text(i) + text(total), "[0 3 5][0 7 19]");
}

}  // namespace
}  // namespace kiln::test
