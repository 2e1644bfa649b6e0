#include <complex>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Numbers = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Numbers);

using std::int16_t, std::int64_t, std::int8_t, std::uint64_t, std::uint8_t;
using C64 = std::complex<float>;
using C128 = std::complex<double>;

template <class A, class B, class Result>
constexpr bool promotes = holds<decltype(Tensor<A>() + Tensor<B>()), Result> &&
                          holds<decltype(Tensor<B>() * Tensor<A>()), Result>;
static_assert(promotes<bool, bool, bool> && promotes<bool, int8_t, int8_t>);
static_assert(promotes<int8_t, uint8_t, int16_t> && promotes<int, uint8_t, int>);
static_assert(promotes<int, unsigned, int64_t> && promotes<int8_t, uint64_t, double>);
static_assert(promotes<int64_t, float, float> && promotes<uint64_t, float16, float16>);
static_assert(promotes<float16, bfloat16, float> && promotes<bfloat16, double, double>);
static_assert(promotes<double, C64, C128> && promotes<int64_t, C64, C64>);

template <class T, class S, class Result>
constexpr bool with_scalar = holds<decltype(S{} * Tensor<T>()), Result>;
static_assert(with_scalar<float, double, float> && with_scalar<uint8_t, long long, uint8_t>);
static_assert(with_scalar<int, double, double> && with_scalar<int, float, float>);
static_assert(with_scalar<bool, long long, int64_t> && with_scalar<float16, double, float16>);
static_assert(with_scalar<float, C128, C64> && with_scalar<double, C64, C128>);
static_assert(with_scalar<int, C64, C64> && with_scalar<C64, double, C64>);

static_assert(holds<decltype(sqrt(Tensor<int8_t>())), double>);
static_assert(holds<decltype(mean(Tensor<bool>())), double>);
static_assert(holds<decltype(sum(Tensor<bool>())), int64_t>);
static_assert(holds<decltype(cumprod(Tensor<uint8_t>())), uint64_t>);
static_assert(holds<decltype(sum(Tensor<float16>())), float16>);
static_assert(holds<decltype(abs(Tensor<C64>())), float>);
static_assert(holds<decltype(where(Tensor<bool>(), 1.0F, 0)), float>);
static_assert(holds<decltype(ldexp(Tensor<float>(), Tensor<double>())), float>);

TEST_P(Numbers, ThatDoNotFitAreRefusedAtTheCall) {
  const Tensor x = tensor<uint8_t>({200});
  EXPECT_TEXT(x + 255, "[199]");
  EXPECT_ERROR(x + 256, ValueError, "add (+): the scalar 256 does not fit uint8_t");
  EXPECT_ERROR(-1 * x, ValueError, "-1 does not fit");
  EXPECT_ERROR(where(x > 0, x, -1), ValueError, "where");
  EXPECT_ERROR(Tensor<int64_t>() - ~0ULL, ValueError, "18446744073709551615");
  EXPECT_ERROR(pow(counting(2), -1), ValueError, "negative power");
  EXPECT_ERROR(counting({2, 3}) * counting(4), ShapeError,
               "multiply (*): the shapes (2, 3) and (4,)");
  EXPECT_ERROR(-counting(2) + 1 < sqrt(counting(3)), ShapeError, "(2,) and (3,)");
}

TEST_P(Numbers, ThatSignalCountAsQuietNaNs) {
  const auto check = [](auto one) {
    using Limits = std::numeric_limits<decltype(one)>;
    const Tensor nan = tensor({Limits::signaling_NaN()});
    const Tensor ones = tensor({one});
    EXPECT_TEXT(concatenate({pow(ones, nan), pow(nan, ones - 1), pow(ones + 1, nan),
                             hypot(ones * Limits::infinity(), nan)}),
                "[1. 1. nan inf]");
  };
  check(1.0F);
  check(1.0);
}

TEST_P(Numbers, CompareExactly) {
  const Tensor x = tensor<uint8_t>({44});
  EXPECT_TEXT(concatenate({x < 300, x <= 300, x != 300, x > -1, -1 < x, 300 >= x}),
              "[True True True True True True]");
  EXPECT_TEXT(concatenate({x == 300, x >= 300, x < -212, -212 == x, 300 <= x}),
              "[False False False False False]");
  const Tensor s = tensor<int64_t>({-1, (1LL << 62) + 1, 5});
  const Tensor u = tensor<uint64_t>({~0ULL, 1ULL << 62, 5});
  EXPECT_TEXT(stack({s < u, s == u, u < s, u >= s}),
              "[[True False False] [False False True] [False True False] [True False True]]");
  EXPECT_TEXT(tensor({0.1F}) == 0.1, "[True]");
}

TEST_P(Numbers, WrapAndNeverTrap) {
  constexpr int least = std::numeric_limits<int>::min();
  const Tensor a = tensor({-7, 7, least, 5});
  const Tensor b = tensor({2, -2, -1, 0});
  EXPECT_TEXT(stack({a / b, a % b, floor_divide(a, b), remainder(a, b)}),
              "[[-3 -3 -2147483648 0] [-1 1 0 0] [-4 -4 -2147483648 0] [1 -1 0 0]]");
  EXPECT_TEXT(stack({a << 32, a >> 40}), "[[0 0 0 0] [-1 0 -1 0]]");
  EXPECT_TEXT(astype<int8_t>(tensor({-1e9F, -1.9F, nan, inf})), "[-128 -1 0 127]");
}

TEST_P(Numbers, ContractOnlyUnnamedProducts) {
  // a * a is 1 + 2^-11 + 2^-24, whose last term a rounded product loses.
  const Tensor a = tensor({1 + 0x1p-12F});
  const Tensor c = tensor({1 + 0x1p-11F});
  constexpr float lost = 0x1p-24F;
  const auto named = a * a;
  Tensor x = c;
  x -= a * a;
  Tensor y = -c;
  y(0) += a(0) * a(0);
  EXPECT_THAT(concatenate({a * a - c, -c + a * a, c - a * a, x, y, a * a - a * a}).to_vector(),
              testing::ElementsAre(lost, lost, -lost, -lost, lost, lost));
  EXPECT_EQ((c - a * (1 + 0x1p-12)).item(), -lost);
  EXPECT_EQ((named - c).item(), 0);
  EXPECT_EQ((a * a - astype<double>(c)).item(), 0);
  EXPECT_THAT((reshape(tile(a, 2), {2, 1}) * tile(a, 2) - c).to_vector(), testing::Each(lost));

  const auto recorded_without = [&] {
    const OptionsScope scope{{.contract = false}};
    return a * a - c;
  }();
  EXPECT_EQ(recorded_without.item(), 0);
}

TEST_P(Numbers, Of16BitsRoundEachStepAndAccumulateInFloat) {
  const Tensor x = tensor<float16>({2048});
  EXPECT_EQ((x + 1 + 1).item(), 2048);
  EXPECT_EQ(sum(ones<float16>(4096)).item(), 4096);
  EXPECT_EQ(mean(full<float16>(100, 60000)).item(), 60000);
  EXPECT_EQ(cumsum(ones<bfloat16>(1024))(-1).item(), 1024);
  EXPECT_EQ(scatter_add(zeros<bfloat16>(1), zeros<int>(1024), 1).item(), 1024);
}

TEST_P(Numbers, CompileOnceForAllTheirValues) {
  const Tensor x = counting<float>(100);
  const auto f = [&](int k) { return sum(pad(x * k + 0.5 * k, 1, {.value = k}) > k).item(); };
  EXPECT_EQ(f(7), 99);
  const auto compiled = stats().kernels_compiled + stats().disk_cache_hits;
  for (int k = 0; k < 200; ++k) EXPECT_EQ(f(k), k == 0 ? 0 : 99);
  EXPECT_EQ(stats().kernels_compiled + stats().disk_cache_hits, compiled);
}

}  // namespace
}  // namespace kiln::test
