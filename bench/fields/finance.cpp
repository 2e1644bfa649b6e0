#include <algorithm>
#include <cmath>
#include <tuple>

#include "fields/fields.hpp"

namespace bench {
namespace {

constexpr Index days = 252, window = 20;
constexpr double daily_drift = -1e-4, daily_volatility = 0.02, smoothing = 0.1;

Floats shocks(Index paths) { return kl::Philox{7}.normal<float>({paths, days}); }

/// The mean payoff of a call on the average price, and its standard error.
std::tuple<Floats, Floats> asian_option(Index paths) {
  const auto prices = 100 * kl::exp(kl::cumsum(daily_drift + daily_volatility * shocks(paths)));
  const auto payoff = kl::maximum(kl::mean(prices, 1) - 100, 0);
  return {kl::mean(payoff), kl::stddev(payoff) / std::sqrt(paths)};
}

/// How many deviations each price is from its moving mean, and the exponential moving average.
std::tuple<Floats, Floats> moving_averages(const Floats& prices) {
  const Floats recent = kl::sliding_window(prices, window);
  const auto latest = prices(kl::slice(), kl::slice(window - 1, {}));
  return {(latest - kl::mean(recent, -1)) / kl::stddev(recent, -1),
          kl::linear_recurrence(1 - smoothing, smoothing * prices)};
}

}  // namespace

void run_asian_option(Trial& trial) {
  const Index paths = trial.size(250'000, 50'000, 100);
  const auto check = [&](const Floats& value, const Floats& error) {
    const auto normal = download(shocks(paths), {paths, days});
    const HostArray<double> payoffs(paths, [&](Index path) {
      double walk = 0, total = 0;
      for (Index day = 0; day < days; ++day) {
        walk += daily_drift + daily_volatility * normal[path * days + day];
        total += 100 * std::exp(walk);
      }
      return std::max(total / days - 100, 0.0);
    });
    const auto count = static_cast<double>(paths);
    const double mean = sum_of(paths, [&](Index i) { return payoffs[i]; }) / count;
    const double squares = sum_of(paths, [&](Index i) { return std::pow(payoffs[i] - mean, 2); });
    expect(0, download(value, {})[0], mean, 2e-5);
    expect(0, download(error, {})[0], std::sqrt(squares) / count, 2e-5);
  };
  trial.run(0, [&] { return asian_option(paths); }, check);
}

void run_moving_averages(Trial& trial) {
  constexpr Index length = 2500, windows = length - window + 1;
  const Index stocks = trial.size(10'000, 1000, 3);
  const auto prices = trial.input({stocks, length}, 90, 110);
  const auto check = [&](const Floats& scores, const Floats& averages) {
    const auto score = download(scores, {stocks, windows});
    const auto average = download(averages, {stocks, length});
    for_sample(stocks, 100, [&](Index stock) {
      double smooth = 0;
      for (Index day = 0, i = stock * length; day < length; ++day, ++i) {
        smooth += smoothing * (prices[i] - smooth);
        expect(i, average[i], smooth, 1e-5);
        if (day < window - 1) continue;
        double mean = 0, variance = 0;
        for (Index k = 0; k < window; ++k) mean += prices[i - k] / window;
        for (Index k = 0; k < window; ++k) variance += std::pow(prices[i - k] - mean, 2) / window;
        const Index at = stock * windows + day - window + 1;
        expect(at, score[at], (prices[i] - mean) / std::sqrt(variance), 1e-4);
      }
    });
  };
  trial.run(12 * stocks * length, [&] { return moving_averages(prices); }, check);
}

}  // namespace bench
