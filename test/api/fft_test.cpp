// Transforms against the interpreter, which works in double and shares no code with them.

#include <cmath>
#include <complex>
#include <iostream>
#include <numbers>
#include <random>

#include "api/support.hpp"
#include "ir/interpret/interpret.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using Single = std::complex<float>;
using Double = std::complex<double>;
using fft::Norm;

using Fft = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Fft);
using FftLengths = OnEveryDevice;
[[maybe_unused]] const bool lengths_are_shared = share_on_slow_devices("FftLengths");
KILN_ON_EVERY_DEVICE_FUSED(FftLengths);

template <class T>
Tensor<T> noise(const Shape& shape, unsigned seed = 1) {
  std::mt19937 bits(seed);
  std::vector<T> values(zeros<T>(shape).size());
  using Real = decltype(std::abs(T()));
  auto* parts = reinterpret_cast<Real*>(values.data());
  for (std::size_t i = 0; i < values.size() * (sizeof(T) / sizeof(Real)); ++i)
    parts[i] = static_cast<Real>((static_cast<double>(bits()) * 0x1p-31) - 1);
  return tensor(values, shape);
}

/// The norm of the error of `function(x)` over that of the right result, in epsilons.
template <class T, class F>
double error_of(const Tensor<T>& x, const F& function) {
  const Tensor y = function(x);
  using Real = decltype(std::abs(T()));
  const Traced traced(
      [&](Handles in) { return Handles{detail::handle_of(function(detail::wrap<T>(in[0])))}; },
      {detail::handle_of(x)});
  const auto want = detail::ir::interpret(traced.graph, traced.inputs)[0].bytes;
  const auto got = y.to_vector();
  const auto* right = reinterpret_cast<const Real*>(want.data());
  const auto* own = reinterpret_cast<const Real*>(got.data());
  double error = 0, size = 0;
  for (std::size_t i = 0; i < want.size() / sizeof(Real); ++i) {
    error += (own[i] - right[i]) * (own[i] - right[i]);
    size += right[i] * right[i];
  }
  return std::sqrt(error / size) / std::numeric_limits<Real>::epsilon();
}

/// As in docs/numerics.md. In double, the interpreter's own error is as large.
double bound_for(std::int64_t length) { return 1 + (0.25 * std::log2(length)); }

template <class T>
void check_complex(const Shape& shape, std::int64_t axis, bool inverse) {
  const auto transform = [&](const Tensor<T>& x) {
    return inverse ? fft::ifft(x, {.axis = axis}) : fft::fft(x, {.axis = axis});
  };
  EXPECT_LT(error_of(noise<T>(shape), transform), bound_for(shape[axis]) * (sizeof(T) / 8.0))
      << to_string(shape) << ", axis " << axis;
}

TEST_P(FftLengths, OfRowsWithSmallFactors) {
  for (const int n : {1, 2, 7, 16, 60, 128, 23 * 11})
    check_complex<Single>({n < 100 ? 37 : 3, n}, 1, n % 3 == 1);
  check_complex<Double>({5, 360}, 1, false);
  check_complex<Single>({48}, 0, true);
}

TEST_P(FftLengths, HaveAnErrorThatGrowsAsTheirLogarithm) {
  for (const int n : {16, 256, 1000, 1009, 4096, 1 << 16}) {
    const double error = error_of(noise<Single>({std::max(1, 4096 / n), n}),
                                  [](const auto& x) { return fft::fft(x); });
    std::cout << device() << ", length " << n << ": " << error << " epsilons\n";
    EXPECT_LT(error, bound_for(n));
  }
}

TEST_P(FftLengths, OfColumns) {
  check_complex<Single>({256, 35}, 0, false);
  check_complex<Single>({2, 30, 3, 16}, 1, true);
  check_complex<Double>({3, 200, 2}, 1, false);
  check_complex<Single>({5000, 9}, 0, true);
}

TEST_P(FftLengths, WithLargePrimes) {
  check_complex<Single>({20, 29}, 1, false);
  check_complex<Single>({2, 2 * 509}, 1, true);
  check_complex<Double>({101, 5}, 0, false);
}

TEST_P(FftLengths, TooLongForTheChip) {
  check_complex<Single>({2, 30000}, 1, false);
  check_complex<Single>({1 << 17}, 0, true);
}

// The interpreter takes quadratic time for a prime, so this has a spectrum that is known.
TEST_P(FftLengths, WithAPrimeTooLongForTables) {
  constexpr std::int64_t n = 40009;
  const Tensor angle =
      astype<double>(arange<std::int64_t>(n) * 1234 % n) * (2 * std::numbers::pi / n);
  const Tensor wave = astype<Single>(complex(cos(angle), sin(angle)));
  eval(wave);
  const Tensor error =
      fft::fft(wave, {.norm = Norm::forward}) - astype<float>(arange<int>(n) == 1234);
  EXPECT_LT(linalg::norm(error).item(), bound_for(n) * std::numeric_limits<float>::epsilon());
}

TEST_P(FftLengths, OfRealSignals) {
  using Case = std::pair<Shape, std::int64_t>;
  for (const auto& it : {Case{{1}, 0}, Case{{3, 2}, 1}, Case{{18, 9}, 1}, Case{{3, 512}, 1},
                         Case{{40, 19}, 0}, Case{{2, 62}, 1}, Case{{1 << 16}, 0}}) {
    const fft::Options options{.n = it.first[it.second], .axis = it.second};
    const Tensor x = noise<float>(it.first);
    const double bound = bound_for(it.first[it.second]);
    EXPECT_LT(error_of(x, [&](const auto& in) { return fft::rfft(in, options); }), bound)
        << to_string(it.first);
    EXPECT_LT(error_of(noise<Single>(fft::rfft(x, options).shape()),
                       [&](const auto& in) { return fft::irfft(in, options); }),
              bound)
        << to_string(it.first);
  }
}

template <TensorLike X>
auto has_values(const X& x, const std::vector<Double>& values) {
  const auto is_near = [](Double a, Double b) { return std::abs(a - b) < 1e-12; };
  return std::ranges::equal(astype<Double>(x).to_vector(), values, is_near)
             ? testing::AssertionSuccess()
             : testing::AssertionFailure() << text(x);
}

TEST_P(Fft, FollowsNumPy) {
  const Tensor x = tensor({1, 2, 3, 4});
  static_assert(holds<decltype(fft::fft(x)), Double>);
  static_assert(holds<decltype(fft::irfft(Tensor<float16>())), float>);
  EXPECT_TRUE(has_values(fft::fft(x), {10, {-2, 2}, -2, {-2, -2}}));
  EXPECT_TRUE(has_values(fft::ifft(x), {2.5, {-0.5, -0.5}, -0.5, {-0.5, 0.5}}));
  EXPECT_TRUE(has_values(fft::rfft(x, {.norm = Norm::ortho}), {5, {-1, 1}, -1}));
  EXPECT_TRUE(has_values(fft::fft(x, {.n = 2, .norm = Norm::forward}), {1.5, -0.5}));
  EXPECT_TRUE(has_values(fft::rfft(tensor({1, 1}), {.n = 4}), {2, {1, -1}, 0}));
  EXPECT_TRUE(has_values(fft::ihfft(x), {2.5, {-0.5, -0.5}, -0.5}));
  const Tensor half = tensor(std::vector<Double>{{10, 7}, {-2, 2}, {-2, 7}});
  EXPECT_TRUE(has_values(fft::irfft(half), {1, 2, 3, 4}));
  EXPECT_TRUE(has_values(fft::hfft(half), {4, 16, 12, 8}));
}

TEST_P(Fft, TakesSeveralAxes) {
  const Tensor x = tensor({1.0, 2.0, 3.0, 5.0}, {2, 2});
  EXPECT_TRUE(has_values(fft::fft2(x), {11, -3, -5, 1}));
  EXPECT_TRUE(has_values(fft::ifftn(x, {.axes = {0}}), {2, 3.5, -1, -1.5}));
  EXPECT_TRUE(has_values(fft::rfftn(x, {.shape = {4}}), {3, {1, -2}, -1, 8, {3, -5}, -2}));
  const Tensor cube = noise<double>({3, 4, 5});
  EXPECT_EQ(fft::rfftn(cube, {.axes = {2, 1}}).shape(), Shape({3, 3, 5}));
  EXPECT_LT(max(abs(fft::irfftn(fft::rfftn(cube), {.shape = cube.shape()}) - cube)).item(), 1e-14);
  EXPECT_TRUE(fft::rfft2(zeros<float>({0, 4, 4})).to_vector().empty());
}

TEST_P(Fft, OrdersFrequencies) {
  EXPECT_TEXT(fft::fftfreq<float>(4, 0.25), "[0. 1. -2. -1.]");
  EXPECT_TEXT(fft::fftshift(fft::fftfreq(5, 0.2)), "[-2. -1. 0. 1. 2.]");
  EXPECT_TEXT(fft::rfftfreq(5, 0.2), "[0. 1. 2.]");
  EXPECT_TEXT(fft::ifftshift(counting({2, 3}), 1), "[[1 2 0] [4 5 3]]");
}

TEST_P(Fft, FusesAWindowAndAMagnitude) {
  const Tensor window = noise<float>({256}, 2);
  const auto spectrogram = [&](const Tensor<float>& signal) {
    return abs(fft::rfft(as_strided(signal, {30, 256}, {64, 1}) * window));
  };
  const Tensor signal = noise<float>({(29 * 64) + 256});
  EXPECT_EQ(explain(spectrogram(signal)).starts_with("1 kernel "), fused());
  EXPECT_FUSED_KERNELS(1, Tensor(spectrogram(signal)));
  EXPECT_LT(error_of(signal, spectrogram), 4);
}

TEST_P(Fft, FusesAProductAndItsInverse) {
  const Tensor response = noise<Single>({257}, 2);
  const auto filtered = [&](const Tensor<float>& rows) {
    return Tensor(fft::irfft(fft::rfft(rows, {.n = 512}) * response)(ellipsis, slice(3, 304)));
  };
  const Tensor rows = noise<float>({6, 300});
  EXPECT_FUSED_KERNELS(1, filtered(rows));
  EXPECT_LT(error_of(rows, filtered), 6);
}

TEST_P(Fft, TakesAKernelForEachAxis) {
  const Tensor image = noise<float>({64, 96});
  const Tensor spectrum = fft::rfft2(image);
  EXPECT_FUSED_KERNELS(2, spectrum);
  const Tensor again = fft::irfft2(spectrum);
  EXPECT_FUSED_KERNELS(2, again);
  EXPECT_LT(max(abs(again - image)).item(), 1e-5);
}

TEST_P(Fft, KeepsANanInItsRow) {
  Tensor x = noise<float>({18, 9});
  x(5, 2) = nan;
  eval(x);
  const Tensor spectrum = fft::rfft(x);
  eval(spectrum);
  EXPECT_TEXT(argwhere(any(isnan(spectrum), 1)), "[[5]]");
}

TEST_P(Fft, RunsInALoop) {
  const Tensor x = noise<Single>({4, 16});
  const Tensor turned =
      fori_loop(0, 8, x, [](auto, const auto& z) { return fft::fft(z, {.norm = Norm::ortho}); });
  EXPECT_LT(max(abs(turned - x)).item(), 1e-5);
}

TEST_P(Fft, MakesLongConvolutions) {
  for (const auto& [n, mode] : {std::pair{300, Overlap::full}, std::pair{20000, Overlap::same}}) {
    const Tensor a = astype<int>(noise<float>({2, n}) * 9),
                 v = astype<int>(noise<float>({150}) * 9);
    const Tensor got = convolve(astype<float>(a), astype<float>(v), {.mode = mode});
    EXPECT_THAT(explain(got), testing::HasSubstr("fft"));
    EXPECT_LT(max(abs(got - convolve(a, v, {.mode = mode}))).item(), 1e-3);
  }
}

TEST(FftShapes, AreCheckedAtTheCall) {
  const Tensor x = zeros<float>({2, 1});
  EXPECT_ERROR(fft::fft(x, {.n = 0}), ValueError, "fft: n = 0 is not from 1");
  EXPECT_ERROR(fft::rfft(x, {.axis = 2}), ShapeError, "rfft: axis 2");
  EXPECT_ERROR(fft::irfft(x), ShapeError, "irfft: axis -1 of the shape (2, 1) makes a signal of 0");
  EXPECT_ERROR(fft::fft2(zeros<float>(3)), ShapeError, "fft2: axis -2");
  EXPECT_ERROR(fft::fftn(x, {.axes = {0, -2}}), ShapeError, "given twice");
  EXPECT_ERROR(fft::fftn(x, {.shape = {4}, .axes = {0, 1}}), ShapeError, "a length for each of 2");
  EXPECT_ERROR(fft::fftfreq(0), ValueError, "fftfreq: n = 0");
}

}  // namespace
}  // namespace kiln::test
