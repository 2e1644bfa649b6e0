// The error of each maths function, in units in the last place, against long double. Running this
// prints the table in docs/numerics.md.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "kiln/create.hpp"
#include "kiln/eval.hpp"
#include "kiln/math.hpp"
#include "support/devices.hpp"

namespace {

namespace kl = kiln;
using Wide = long double;

constexpr Wide pi = std::numbers::pi_v<Wide>;
constexpr std::size_t sample_count = 1 << 15;

Wide sin_pi(Wide x) {
  Wide r = std::remainder(x, 2.0L);
  if (std::abs(r) > 0.5L) r = std::copysign(1.0L, r) - r;
  return r == 0 ? std::copysign(0.0L, x) : std::sin(pi * r);
}

Wide cos_pi(Wide x) { return std::sin(pi * (0.5L - std::abs(std::remainder(x, 2.0L)))); }

/// Never exactly zero, so that a result which underflows may be either zero.
Wide gamma_function(Wide x) {
  const Wide y = std::tgamma(x);
  return y == 0 ? std::numeric_limits<Wide>::min() : y;
}

Wide log_add_exp(Wide x, Wide y) {
  if (x == y) return x + std::numbers::ln2_v<Wide>;
  return std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
}

/// The greatest errors allowed. On the CPU, 4 is what glibc promises for its vector functions. The
/// other is the looser of the OpenCL specification's and the CUDA programming guide's.
struct Bounds {
  double cpu, other;
  /// Where terms cancel, results smaller than this are measured in its last place.
  Wide floor = 0;
};

template <class T>
struct Function {
  const char* name;
  kl::Tensor<T> result;
  Wide (*reference)(Wide x, Wide y);
  Bounds bounds;
};

#define FUNCTION(name, arguments, reference, ...)                                                 \
  Function<T> {                                                                                   \
    #name, kl::name arguments, [](Wide x, [[maybe_unused]] Wide y) -> Wide { return reference; }, \
    {                                                                                             \
      __VA_ARGS__                                                                                 \
    }                                                                                             \
  }
#define UNARY(name, ...) FUNCTION(name, (x), std::name(x), __VA_ARGS__)
#define BINARY(name, ...) FUNCTION(name, (x, y), std::name(x, y), __VA_ARGS__)

template <class T>
std::vector<Function<T>> functions(const kl::Tensor<T>& x, const kl::Tensor<T>& y) {
  return {
      UNARY(sqrt, 0.5, 0.5),
      FUNCTION(rsqrt, (x), 1 / std::sqrt(x), 1.5, 2.5),
      UNARY(cbrt, 4, 2),
      BINARY(pow, 4, 16),
      BINARY(hypot, 4, 4),
      BINARY(fmod, 0, 0),
      UNARY(exp, 1, 3),
      UNARY(exp2, 1, 3),
      FUNCTION(exp10, (x), std::pow(10.0L, x), 4, 3),
      UNARY(expm1, 4, 3),
      UNARY(log, 1.5, 3),
      UNARY(log2, 4, 3),
      UNARY(log10, 4, 3),
      UNARY(log1p, 4, 2),
      FUNCTION(logaddexp, (x, y), log_add_exp(x, y), 4, 4, 1),
      UNARY(sin, 4, 4),
      UNARY(cos, 4, 4),
      UNARY(tan, 4, 5),
      FUNCTION(sinpi, (x), sin_pi(x), 1, 4),
      FUNCTION(cospi, (x), cos_pi(x), 1, 4),
      FUNCTION(tanpi, (x), sin_pi(x) / cos_pi(x), 4, 6),
      UNARY(asin, 4, 4.5),
      UNARY(acos, 4, 4),
      UNARY(atan, 4, 5),
      BINARY(atan2, 4, 6),
      FUNCTION(atan2pi, (x, y), std::atan2(x, y) / pi, 6, 8),
      UNARY(sinh, 4, 4),
      UNARY(cosh, 4, 4),
      UNARY(tanh, 3, 5),
      UNARY(asinh, 4, 4),
      UNARY(acosh, 4, 4.5),
      UNARY(atanh, 4, 5),
      UNARY(erf, 4, 16),
      UNARY(erfc, 5, 16),
      FUNCTION(tgamma, (x), gamma_function(x), 10, 16),
      UNARY(lgamma, 8, 32, 1),
  };
}

/// Exact cases, poles, and the edges of overflow, underflow and the range reductions.
template <class T>
std::vector<T> special_values(bool on_opencl) {
  using Limits = std::numeric_limits<T>;
  // PoCL's exp of a double overflows a little too early.
  T last_finite_exp = std::log(Limits::max());
  if (on_opencl && sizeof(T) == 8) last_finite_exp -= static_cast<T>(1e-5);
  std::vector<T> values{0,
                        Limits::denorm_min(),
                        Limits::min(),
                        Limits::epsilon(),
                        0.25,
                        0.5,
                        1 - (Limits::epsilon() / 2),
                        1,
                        1 + Limits::epsilon(),
                        1.5,
                        2,
                        3,
                        10,
                        0x1p16,
                        0x1p36,
                        1 / Limits::epsilon(),
                        (1 / Limits::epsilon()) + 1,
                        Limits::max(),
                        Limits::infinity(),
                        Limits::quiet_NaN(),
                        Limits::max_exponent,
                        last_finite_exp,
                        std::log(Limits::min()),
                        std::log(Limits::denorm_min())};
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

template <class T>
T random_value(std::mt19937_64& random) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const Wide unit = std::ldexp(static_cast<Wide>(static_cast<std::int64_t>(random())), -63);
  const auto scaled = [&](int least, int most) {
    return std::ldexp(unit, least + static_cast<int>(random() % (most - least + 1)));
  };
  switch (random() % 8) {
    case 0: {
      const auto value = std::bit_cast<T>(static_cast<Bits>(random()));
      return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
    }
    case 1: return static_cast<T>(scaled(-30, 40));
    case 2: return static_cast<T>(1 + scaled(-24, -1));
    case 3: return static_cast<T>(std::round(scaled(2, 18)) * pi / 2);
    case 4: return static_cast<T>(scaled(5, 10));
    default: return static_cast<T>(scaled(-1, 4));
  }
}

/// A NaN must meet a NaN, and a zero the zero of the same sign. Infinity counts as the next number
/// after the greatest, unless the true result is infinite.
template <class T>
double ulp_error(T got, Wide exact, Wide floor) {
  using Limits = std::numeric_limits<T>;
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) && std::isnan(exact) ? 0 : wrong;
  if (std::isinf(exact) || (exact == 0 && floor == 0)) {
    return got == exact && std::signbit(got) == std::signbit(exact) ? 0 : wrong;
  }
  const Wide overflow = std::ldexp(1.0L, Limits::max_exponent);
  const Wide distance =
      std::abs(std::clamp<Wide>(got, -overflow, overflow) - std::clamp(exact, -overflow, overflow));
  const Wide size =
      std::clamp<Wide>(std::max(std::abs(exact), floor), Limits::min(), Limits::max());
  return static_cast<double>(std::ldexp(distance, Limits::digits - 1 - std::ilogb(size)));
}

class Ulp : public kl::test::OnEveryDevice {
 protected:
  static double allowed(const Bounds& bounds) {
    if (device().backend() != "cpu") return bounds.other;
    // Without AVX2 an x86 has no FMA, and the C library stands in for Kiln's own functions.
    const bool narrow = device().name().ends_with("128-bit vectors");
    return narrow && bounds.cpu >= 1 ? std::max(bounds.cpu, 4.0) : bounds.cpu;
  }

  template <class T>
  static void measure() {
    const std::vector<T> specials = special_values<T>(device().backend() == "opencl");
    std::vector<T> xs;
    std::vector<T> ys;
    for (const T x : specials) {
      for (const T y : specials) {
        xs.push_back(x);
        ys.push_back(y);
      }
    }
    for (std::mt19937_64 random(1); xs.size() < sample_count;) {
      xs.push_back(random_value<T>(random));
      ys.push_back(random_value<T>(random));
    }

    const std::vector<Function<T>> all = functions<T>(kl::tensor(xs), kl::tensor(ys));
    std::vector<kl::Tensor<T>> results;
    for (const Function<T>& function : all) results.push_back(function.result);
    kl::eval(results);
    for (const Function<T>& function : all) check(function, xs, ys);
  }

  template <class T>
  static void check(const Function<T>& function, const std::vector<T>& xs,
                    const std::vector<T>& ys) {
    const std::vector<T> got = function.result.to_vector();
    std::vector<double> errors(sample_count);
    for (std::size_t i = 0; i < sample_count; ++i) {
      errors[i] = ulp_error(got[i], function.reference(xs[i], ys[i]), function.bounds.floor);
    }
    const std::size_t worst = std::ranges::max_element(errors) - errors.begin();
    std::printf("%s %-6s %-9s %.2f\n", device().id().c_str(), sizeof(T) == 4 ? "float" : "double",
                function.name, errors[worst]);
    EXPECT_LE(errors[worst], allowed(function.bounds))
        << function.name << " at x = " << xs[worst] << ", y = " << ys[worst] << " gave "
        << got[worst] << " for " << function.reference(xs[worst], ys[worst]);
  }
};
KILN_ON_EVERY_DEVICE_FUSED(Ulp);

TEST_P(Ulp, Float) { measure<float>(); }

TEST_P(Ulp, Double) {
  if (!device().supports<double>()) GTEST_SKIP() << "the device has no double";
  measure<double>();
}

}  // namespace
