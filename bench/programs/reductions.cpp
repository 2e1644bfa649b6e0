#include <cmath>
#include <tuple>

#include "programs/programs.hpp"

namespace bench {
namespace {

constexpr Index columns = Trial::columns;
constexpr Index sampled_rows = 1024;

Floats softmax(const Floats& x, const Floats& mask) {
  const auto scores = x * 0.125 + mask;
  const auto e = kl::exp(scores - kl::max(scores, 1, kl::keepdims));
  return e / kl::sum(e, 1, kl::keepdims);
}

Floats layer_norm(const Floats& x, const Floats& skip, const Floats& gain, const Floats& bias) {
  const auto joined = x + skip;
  const auto centred = joined - kl::mean(joined, 1, kl::keepdims);
  return centred * kl::rsqrt(kl::mean(centred * centred, 1, kl::keepdims) + 1e-5) * gain + bias;
}

std::tuple<Floats, Floats> column_stats(const Floats& x) { return {kl::mean(x, 0), kl::var(x, 0)}; }

Doubles integrate(const Doubles& end, Index steps) {
  const auto width = end / steps;
  const auto x = (kl::arange<double>(steps) + 0.5) * width;
  return kl::sum(x * x * kl::exp(-x)) * width;
}

struct Moments {
  double mean = 0, variance = 0;
};

template <class Value>
Moments moments_of(Index count, const Value& value) {
  double sum = 0, squares = 0;
  for (Index i = 0; i < count; ++i) {
    sum += value(i);
    squares += value(i) * value(i);
  }
  const auto n = static_cast<double>(count);
  return {sum / n, (squares - sum * sum / n) / n};
}

}  // namespace

void run_softmax(Trial& trial) {
  const kl::Shape shape{trial.rows(), columns};
  const auto x = trial.input(shape), mask = trial.input(columns);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, shape);
    for_sample(trial.rows(), sampled_rows, [&](Index row) {
      const auto e = [&](Index j) { return std::exp(x[row * columns + j] * 0.125 + mask[j]); };
      const double mean = moments_of(columns, e).mean;
      // Scaled to about 1, so that the tolerance is relative.
      for (Index j = 0, i = row * columns; j < columns; ++j, ++i) {
        expect(i, y[i] * columns, e(j) / mean, 1e-5);
      }
    });
  };
  trial.run(8 * trial.n(), [&] { return softmax(x, mask); }, check);
}

void run_layer_norm(Trial& trial) {
  const kl::Shape shape{trial.rows(), columns};
  const auto x = trial.input(shape), skip = trial.input(shape);
  const auto gain = trial.input(columns), bias = trial.input(columns);
  const auto check = [&](const Floats& result) {
    const auto y = download(result, shape);
    for_sample(trial.rows(), sampled_rows, [&](Index row) {
      const auto joined = [&](Index j) { return x[row * columns + j] + skip[row * columns + j]; };
      const auto [mean, variance] = moments_of(columns, joined);
      for (Index j = 0, i = row * columns; j < columns; ++j, ++i) {
        expect(i, y[i], (joined(j) - mean) / std::sqrt(variance + 1e-5) * gain[j] + bias[j], 1e-5);
      }
    });
  };
  trial.run(12 * trial.n(), [&] { return layer_norm(x, skip, gain, bias); }, check);
}

void run_column_stats(Trial& trial) {
  const auto x = trial.input({trial.rows(), columns});
  const auto check = [&](const Floats& means, const Floats& variances) {
    const auto mean = download(means, columns), variance = download(variances, columns);
    for_all(columns, [&](Index j) {
      const Moments want = moments_of(trial.rows(), [&](Index i) { return x[i * columns + j]; });
      expect(j, mean[j], want.mean, 1e-6);
      expect(j, variance[j], want.variance, 5e-6);
    });
  };
  trial.run(4 * trial.n(), [&] { return column_stats(x); }, check);
}

void run_integrate(Trial& trial) {
  const auto end = trial.input<double>({}, 9, 10);
  const auto check = [&](const Doubles& result) {
    // The exact integral, less the midpoint rule's leading error (Euler-Maclaurin).
    const double b = end[0], width = b / static_cast<double>(trial.n());
    const double exact = 2 - (b * b + 2 * b + 2) * std::exp(-b);
    const double slope = (2 * b - b * b) * std::exp(-b);
    expect(0, download(result, {})[0], exact - width * width / 24 * slope, 1e-11);
  };
  trial.run(0, [&] { return integrate(end, trial.n()); }, check);
}

}  // namespace bench
