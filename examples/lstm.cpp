#include "lstm.hpp"

#include <cstdio>
#include <string>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t steps = 1000, length = 24, units = 32, batch = 64, seed = 1;
  std::string picture = "lstm.png";
  example::parse_arguments(argc, argv, "Trains an LSTM to predict the next sample of a sine wave.",
                           {{"--steps", &steps, "Of training"},
                            {"--length", &length, "The samples in a signal", 5},
                            {"--units", &units, "Of the LSTM"},
                            {"--batch", &batch, "The signals in a step"},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--picture", &picture, "A .png or .svg file"}});

  kl::Philox rng{seed};
  example::Weights weights = example::initial_lstm(rng, units);
  kl::optim::Adam adam{weights};
  std::vector<double> times, errors;
  for (std::int64_t step = 1; step <= steps; ++step) {
    const example::Floats signals = example::draw_signals(rng, length, batch);
    kl::eval(signals);
    adam.set_rate(0.02 * (1 - double(step - 1) / double(steps)));
    const double error = example::learn_signals(weights, adam, signals).item();
    times.push_back(double(step));
    errors.push_back(std::log10(error));
    if (step % 50 != 0 && step != steps) continue;
    const kl::Stats stats = kl::stats();
    std::printf("Step %ld: error %.6f, %ld new kernels\n", step, error,
                stats.kernels_compiled + stats.disk_cache_hits);
    kl::reset_stats();
  }
  example::save_curve(picture, times, errors,
                      {"Prediction error", "step", "log10 of the mean square"});
} catch (const std::exception& error) {
  return example::report(error);
}
