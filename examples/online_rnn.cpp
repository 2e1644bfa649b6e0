#include "online_rnn.hpp"

#include <cstdio>
#include <string>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  constexpr std::int64_t points = 100, reports = 10;
  std::int64_t samples = 20'000, units = 16, seed = 1;
  double rate = 0.001;
  std::string picture = "online_rnn.png";
  example::parse_arguments(
      argc, argv, "Learns to predict two tones as they come. Halfway, one changes its pitch.",
      {{"--samples", &samples, "The length of the stream", points},
       {"--units", &units, "Of the network", 1, 128},
       {"--rate", &rate, "The learning rate", 0},
       {"--seed", &seed, "Of the random numbers", 0},
       {"--picture", &picture, "A .png or .svg file"}});
  const auto stream = [&](std::int64_t t) {
    const double pitch = t < samples / 2 ? 0.9 : 1.7;
    return float(0.5 * (std::sin(0.31 * double(t)) + std::sin(pitch * double(t))));
  };

  kl::Philox rng{seed};
  example::Rnn rnn = example::initial_rnn(rng, units);
  kl::optim::Adam adam{rnn, {.rate = rate}};
  example::Trace trace(rnn);
  std::vector<double> times, errors;
  for (std::int64_t point = 1; point <= points; ++point) {
    const std::int64_t first = samples * (point - 1) / points, last = samples * point / points;
    double error = 0;
    for (std::int64_t t = first; t < last; ++t)
      error += trace.learn(rnn, adam, stream(t), stream(t + 1)).item() / double(last - first);
    times.push_back(double(last));
    errors.push_back(std::log10(error));
    if (point % (points / reports) != 0) continue;
    std::printf("Sample %ld: error %.6f, %ld bytes in use, %ld new plans\n", last, error,
                kl::stats().live_bytes, kl::stats().plans_made);
    kl::reset_stats();
  }
  example::save_curve(picture, times, errors,
                      {"Prediction error", "sample", "log10 of the mean square"});
} catch (const std::exception& error) {
  return example::report(error);
}
