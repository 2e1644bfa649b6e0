#include <cmath>
#include <complex>
#include <numbers>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Functions = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Functions);

using C128 = std::complex<double>;

// Accuracy is measured elsewhere. This checks that each name reaches its own operation.
TEST_P(Functions, AreThoseOfTheCLibrary) {
  constexpr double v = 0.3;
  constexpr double w = 1.7;
  constexpr double pi = std::numbers::pi;
  const Tensor x = tensor({v});
  std::vector<Tensor<double>> actual;
  std::vector<double> expected;
  const auto check = [&](Tensor<double> got, double want) {
    actual.push_back(std::move(got));
    expected.push_back(want);
  };
#define CHECK(f) check(kl::f(x), std::f(v))
  CHECK(sqrt), CHECK(cbrt), CHECK(exp), CHECK(exp2), CHECK(expm1), CHECK(log), CHECK(log2);
  CHECK(log10), CHECK(log1p), CHECK(sin), CHECK(cos), CHECK(tan), CHECK(asin), CHECK(acos);
  CHECK(atan), CHECK(sinh), CHECK(cosh), CHECK(tanh), CHECK(asinh), CHECK(atanh), CHECK(erf);
  CHECK(erfc), CHECK(tgamma), CHECK(lgamma);
#undef CHECK
  check(acosh(x + 1), std::acosh(v + 1));
  check(rsqrt(x), 1 / std::sqrt(v));
  check(exp10(x), std::pow(10, v));
  check(sinpi(x), std::sin(pi * v));
  check(cospi(x), std::cos(pi * v));
  check(tanpi(x), std::tan(pi * v));
  check(atan2(x, w), std::atan2(v, w));
  check(atan2pi(w, x), std::atan2(w, v) / pi);
  check(hypot(x, w), std::hypot(v, w));
  check(fmod(w, x), std::fmod(w, v));
  check(fma(x, w, 2), std::fma(v, w, 2));
  check(logaddexp(x, w), std::log(std::exp(v) + std::exp(w)));
  check(square(+x), v * v);
  check(pow(w, x), std::pow(w, v));
  for (const double n : {0.0, 1.0, 2.0, 7.0, -1.0, -3.0, 0.5, -0.5, w})
    check(pow(x, n), std::pow(v, n));
  eval(actual);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_NEAR(actual[i].item(), expected[i], 1e-14 * std::abs(expected[i])) << "check " << i;
  }
}

TEST_P(Functions, OfBoolsAndBits) {
  const Tensor p = tensor({false, false, true, true});
  const Tensor q = tensor({0, 5, 0, -1});
  EXPECT_TEXT(astype<int>(stack({p && q, p || q, !q, ~p, p + (q != 0), p * (q != 0), p ^ true})),
              "[[0 0 0 1] [0 1 1 1] [1 0 1 0] [1 1 0 0] [0 1 1 1] [0 0 0 1] [1 1 0 0]]");
  EXPECT_TEXT(stack({~q, q & 6, q | 2, q ^ 1, 1 << abs(q), popcount(q), pow(q, 3), pow(2, abs(q))}),
              "[[-1 -6 -1 0] [0 4 0 6] [2 7 2 -1] [1 4 1 -2] [1 32 1 2] [0 2 0 32] [0 125 0 -1] "
              "[1 32 1 2]]");
  EXPECT_TEXT(stack({where(q, 1, 2), sign(q), clip(q, 0, 3), floor(q), imag(q)}),
              "[[2 1 2 1] [0 1 0 -1] [0 3 0 0] [0 5 0 -1] [0 0 0 0]]");
  EXPECT_EQ(bitcast<std::uint32_t>(tensor({1.0F})).item(), 0x3f800000U);
}

TEST_P(Functions, RoundAndClassify) {
  const Tensor x = tensor({-1.5F, -0.0F, 2.5F, inf, nan});
  EXPECT_TEXT(stack({floor(x), ceil(x), trunc(x), round(x), sign(x), copysign(2, x)}),
              "[[-2. -0. 2. inf nan] [-1. -0. 3. inf nan] [-1. -0. 2. inf nan] "
              "[-2. -0. 2. inf nan] [-1. 0. 1. 1. nan] [-2. -2. 2. 2. 2.]]");
  EXPECT_TEXT(stack({minimum(x, 1), maximum(1, x), pow(x, 0)}),
              "[[-1.5 -0. 1. 1. nan] [1. 1. 2.5 inf nan] [1. 1. 1. 1. 1.]]");
  EXPECT_TEXT(astype<int>(stack({isnan(x), isinf(x), isfinite(x), signbit(x)})),
              "[[0 0 0 0 1] [0 0 0 1 0] [1 1 1 0 0] [1 1 0 0 0]]");
  const auto [fraction, whole] = modf(x);
  EXPECT_TEXT(stack({fraction, whole}), "[[-0.5 -0. 0.5 0. nan] [-1. -0. 2. inf nan]]");
  EXPECT_TEXT(logaddexp(tensor({-inf, inf, 900.0F}), tensor({-inf, inf, 0.0F})), "[-inf inf 900.]");
}

TEST_P(Functions, DivideFloatsAsPythonDoes) {
  const Tensor a = tensor({-7.5, 7.5, 1.0, 6.0, 1.0, -1.0});
  const Tensor b = tensor({2.0, -2.0, 0.1, -3.0, 0.0, double{inf}});
  EXPECT_TEXT(floor_divide(a, b), "[-4. -4. 9. -2. inf -1.]");
  EXPECT_TEXT(remainder(a, b), "[0.5 -0.5 0.1 -0. nan inf]");
}

template <class T>
void expect_exponents() {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> values{
      0, -12, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()};
  const auto [mantissa, exponent] = frexp(tensor(values));
  const std::vector<T> mantissas = mantissa.to_vector();
  const std::vector<int> exponents = exponent.to_vector();
  for (std::size_t i = 0; i < values.size(); ++i) {
    int power = 0;
    EXPECT_EQ(mantissas[i], std::frexp(static_cast<double>(values[i]), &power));
    EXPECT_EQ(exponents[i], power);
  }
  EXPECT_EQ(ldexp(mantissa, exponent).to_vector(), values);

  const T one = 1;
  const T above_one = one + Limits::epsilon();
  const Tensor from = tensor<T>({one, above_one, 0, Limits::infinity(), Limits::max(), one});
  const Tensor to = tensor<T>({2, 0, -1, 0, Limits::infinity(), one});
  EXPECT_EQ(nextafter(from, to).to_vector(),
            (std::vector<T>{above_one, one, -Limits::denorm_min(), Limits::max(),
                            Limits::infinity(), one}));
}

TEST_P(Functions, TakeFloatsApart) {
  expect_exponents<float16>();
  expect_exponents<bfloat16>();
  expect_exponents<float>();
  expect_exponents<double>();
  EXPECT_TEXT(ldexp(3.0F, tensor({2.9, -1.9})), "[12. 1.5]");
  EXPECT_TEXT(ldexp(3.0F, tensor<std::int64_t>({1LL << 32, -(1LL << 32)})), "[inf 0.]");
}

TEST_P(Functions, OfComplexNumbers) {
  const Tensor z = complex(tensor({3.0, 0.0}), tensor({-4.0, 0.0}));
  EXPECT_TEXT(stack({real(z), imag(z), abs(z), astype<double>(z)}),
              "[[3. 0.] [-4. 0.] [5. 0.] [3. 0.]]");
  EXPECT_TEXT(stack({conj(z), sign(z), z * C128(0, 1) + 1})(slice(), 0),
              "[3. +4.j 0.6-0.8j 5. +3.j]");
  EXPECT_TEXT(sign(z)(1), "0j");
  EXPECT_EQ(pow(z, 2)(0).item(), C128(-7, -24));
  EXPECT_NEAR(angle(z)(0).item(), std::atan2(-4, 3), 1e-15);
  EXPECT_LT(std::abs(exp(z)(0).item() - std::exp(C128(3, -4))), 1e-13);
  EXPECT_TEXT(stack({z == 0, isnan(z / z), isinf(z + inf), astype<bool>(z)}),
              "[[False True] [False True] [True True] [True False]]");
  EXPECT_EQ(mean(z).item(), C128(1.5, -2));
  EXPECT_EQ(var(z).item(), 6.25);
}

}  // namespace
}  // namespace kiln::test
