#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <vector>

#include "programs/programs.hpp"

namespace bench {
namespace {

constexpr int steps = 4160;
constexpr double radians_per_hertz = 2 * std::numbers::pi / 16000;

Floats cumsum(const Floats& x) { return kl::cumsum(x * x); }

Floats shocks(Index runs) {
  kl::Philox rng{1};
  return rng.normal<float>({runs, steps});
}

/// Mean first step at which an AR(1) walk around 3 reaches zero; `steps` if it never does.
Doubles health_index(const Floats& rho, Index runs) {
  const auto walk = 3.0 + kl::linear_recurrence(rho, shocks(runs));
  return kl::mean(kl::min(kl::where(walk <= 0, kl::arange<int>(steps), steps), 1));
}

/// A fourth-order gammatone filter bank at 16 kHz: one output row for each frequency.
Doubles gammatone(const Doubles& signal, const Doubles& frequency) {
  const auto centre = kl::expand_dims(frequency, 1);
  const auto decay = kl::exp(-radians_per_hertz * 1.019 * (24.7 + 0.108 * centre));
  const auto phase = radians_per_hertz * centre * kl::arange<double>(signal.size());
  const auto cos = kl::cos(phase);
  const auto sin = kl::sin(phase);
  Doubles real = signal * cos, imag = signal * sin;
  for (int order = 0; order < 4; ++order) {
    real = kl::linear_recurrence(decay, real);
    imag = kl::linear_recurrence(decay, imag);
  }
  return kl::pow(1 - decay, 4) * (real * cos + imag * sin);
}

}  // namespace

void run_cumsum(Trial& trial) {
  constexpr Index block = 1024;
  const Index n = trial.n(), blocks = n / block;
  const auto x = trial.input(n);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, n);
    std::vector<double> before(blocks + 1);
    for_all(blocks, [&](Index b) {
      for (Index i = b * block; i < (b + 1) * block; ++i) before[b + 1] += x[i] * x[i];
    });
    std::partial_sum(before.begin(), before.end(), before.begin());
    for_all(blocks, [&](Index b) {
      double sum = before[b];
      for (Index i = b * block; i < (b + 1) * block; ++i) expect(i, y[i], sum += x[i] * x[i], 3e-5);
    });
  };
  trial.run(8 * n, [&] { return cumsum(x); }, check);
}

void run_health_index(Trial& trial) {
  const Index runs = trial.size(100'000, 2000, 1000);
  const auto rho = trial.input({}, 0.5, 0.5);
  const auto check = [&](const Doubles& result) {
    // The same draws, walked one step at a time. Rounding may move a rare walk's first passage.
    const auto shock = download(shocks(runs), {runs, steps});
    const double total = sum_of(runs, [&](Index run) {
      double walk = 0;
      for (int t = 0; t < steps; ++t) {
        walk = rho[0] * walk + shock[run * steps + t];
        if (3 + walk <= 0) return t;
      }
      return steps;
    });
    expect(0, download(result, {})[0], total / static_cast<double>(runs), 2e-3);
  };
  trial.run(0, [&] { return health_index(rho, runs); }, check);
}

void run_gammatone(Trial& trial) {
  constexpr Index channels = 64;
  const Index samples = trial.size(1 << 20, 1 << 16, 256);
  const auto signal = trial.input<double>(samples);
  const auto frequency = trial.input<double>(channels, 80, 7000);
  const auto check = [&](const Doubles& result) {
    const auto y = download(result, {channels, samples});
    for_all(channels, [&](Index c) {
      // The same filter as four complex poles, which needs no shift in frequency.
      const double decay = std::exp(-radians_per_hertz * 1.019 * (24.7 + 0.108 * frequency[c]));
      const auto pole = std::polar(decay, radians_per_hertz * frequency[c]);
      const double gain = std::pow(1 - decay, 4);
      std::array<std::complex<double>, 4> stages{};
      for (Index t = 0, i = c * samples; t < samples; ++t, ++i) {
        std::complex<double> value = signal[t];
        for (auto& stage : stages) value = stage = pole * stage + value;
        expect(i, y[i], gain * value.real(), 1e-8);
      }
    });
  };
  trial.run(0, [&] { return gammatone(signal, frequency); }, check);
}

}  // namespace bench
