#include <cmath>
#include <numbers>
#include <tuple>

#include "programs/programs.hpp"

namespace bench {
namespace {

constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double rate = 0.02, volatility = 0.3;
/// How many elements are checked where the reference calls a maths function.
constexpr Index samples = 1 << 22;

Floats triad(const Floats& a, const Floats& b, const Floats& c) { return a + 1.5 * b * c; }

Floats bias_gelu(const Floats& x, const Floats& bias, const Floats& skip) {
  const auto biased = x + bias;
  return 0.5 * biased * (1 + kl::erf(biased * root_half)) + skip;
}

std::tuple<Floats, Floats> black_scholes(const Floats& spot, const Floats& strike,
                                         const Floats& years) {
  const auto spread = volatility * kl::sqrt(years);
  const auto d1 =
      (kl::log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
  const auto n1 = 0.5 + 0.5 * kl::erf(d1 * root_half);
  const auto n2 = 0.5 + 0.5 * kl::erf((d1 - spread) * root_half);
  const auto discounted = strike * kl::exp(-rate * years);
  const auto call = spot * n1 - discounted * n2;
  return {call, call - spot + discounted};
}

std::tuple<Floats, Floats, Floats> adam(const Floats& w, const Floats& g, const Floats& m,
                                        const Floats& v) {
  const auto next_m = 0.9 * m + 0.1 * g;
  const auto next_v = 0.999 * v + 0.001 * g * g;
  return {w - 1e-3 * next_m / (kl::sqrt(next_v) + 1e-8), next_m, next_v};
}

Floats small(const Floats& a, const Floats& b, const Floats& c) {
  return (a + 1.5 * b) * c - a * a;
}

double normal_cdf(double x) { return 0.5 * std::erfc(-x * root_half); }

}  // namespace

void run_triad(Trial& trial) {
  const Index n = trial.n();
  const auto a = trial.input(n), b = trial.input(n), c = trial.input(n);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, n);
    for_all(n, [&](Index i) { expect(i, y[i], a[i] + 1.5 * b[i] * c[i], 1e-6); });
  };
  trial.run(16 * n, [&] { return triad(a, b, c); }, check);
}

void run_bias_gelu(Trial& trial) {
  const kl::Shape shape{trial.rows(), Trial::columns};
  const auto x = trial.input(shape), bias = trial.input(Trial::columns), skip = trial.input(shape);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, shape);
    for_sample(trial.n(), samples, [&](Index i) {
      const double biased = x[i] + bias[i % Trial::columns];
      expect(i, y[i], biased * normal_cdf(biased) + skip[i], 2e-6);
    });
  };
  trial.run(12 * trial.n(), [&] { return bias_gelu(x, bias, skip); }, check);
}

void run_black_scholes(Trial& trial) {
  const Index n = trial.n();
  const auto spot = trial.input(n, 0.5, 2), strike = trial.input(n, 0.5, 2);
  const auto years = trial.input(n, 0.5, 2);
  const auto check = [&](const Floats& calls, const Floats& puts) {
    const auto call = download(calls, n), put = download(puts, n);
    for_sample(n, samples, [&](Index i) {
      const double spread = volatility * std::sqrt(years[i]);
      const double discounted = strike[i] * std::exp(-rate * years[i]);
      const double d1 = std::log(spot[i] / discounted) / spread + spread / 2, d2 = d1 - spread;
      expect(i, call[i], spot[i] * normal_cdf(d1) - discounted * normal_cdf(d2), 5e-6);
      expect(i, put[i], discounted * normal_cdf(-d2) - spot[i] * normal_cdf(-d1), 5e-6);
    });
  };
  trial.run(20 * n, [&] { return black_scholes(spot, strike, years); }, check);
}

void run_adam(Trial& trial) {
  const Index n = trial.n();
  const auto w = trial.input(n), g = trial.input(n), m = trial.input(n), v = trial.input(n, 0.5, 2);
  const auto check = [&](const Floats& weights, const Floats& means, const Floats& variances) {
    const auto got_w = download(weights, n), got_m = download(means, n);
    const auto got_v = download(variances, n);
    for_all(n, [&](Index i) {
      const double mean = 0.9 * m[i] + 0.1 * g[i], variance = 0.999 * v[i] + 0.001 * g[i] * g[i];
      expect(i, got_w[i], w[i] - 1e-3 * mean / (std::sqrt(variance) + 1e-8), 1e-6);
      expect(i, got_m[i], mean, 1e-6);
      expect(i, got_v[i], variance, 1e-6);
    });
  };
  trial.run(28 * n, [&] { return adam(w, g, m, v); }, check);
}

void run_small(Trial& trial) {
  const Index n = 1024;
  const auto a = trial.input(n), b = trial.input(n), c = trial.input(n);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, n);
    for_all(n, [&](Index i) { expect(i, y[i], (a[i] + 1.5 * b[i]) * c[i] - a[i] * a[i], 1e-6); });
  };
  trial.run(0, [&] { return small(a, b, c); }, check);
}

}  // namespace bench
