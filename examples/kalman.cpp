#include "kalman.hpp"

#include <cmath>
#include <iostream>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t count = 100'000, steps = 60, seed = 1;
  std::string picture = "kalman.png";
  example::parse_arguments(argc, argv, "Tracks many drifting targets, each with its own filter.",
                           {{"--filters", &count, "How many targets there are"},
                            {"--steps", &steps, "Measurements of each"},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--picture", &picture, "A .png or .svg file"}});

  // A state is a position in the plane and a velocity. Each sensor has its own error.
  kl::Philox rng{seed};
  const auto error = rng.uniform<float>({count, 1, 1}, 0.5, 2);
  const auto push = kl::tensor<float>({0, 0, 0.02, 0.02}, {4, 1});
  const example::LinearModel model{.f = kl::eye<float>(4) + kl::eye<float>(4, 4, 2),
                                   .h = kl::eye<float>(2, 4),
                                   .q = kl::eye<float>(4) * push * push,
                                   .r = kl::eye<float>(2) * error * error};
  kl::Tensor truth = 3 * rng.normal<float>({count, 4, 1});
  example::Estimate estimate{kl::zeros<float>({count, 4, 1}),
                             kl::broadcast_to(9 * kl::eye<float>(4), {count, 4, 4})};
  kl::eval(error, model.f, model.h, model.q, model.r, truth, estimate.x, estimate.p);

  std::vector<double> times, misses;
  for (std::int64_t step = 1; step <= steps; ++step) {
    truth = kl::matmul(model.f, truth) + push * rng.normal<float>({count, 4, 1});
    const kl::Tensor z = kl::matmul(model.h, truth) + error * rng.normal<float>({count, 2, 1});
    kl::eval(truth, z);
    estimate = example::kalman_step(model, estimate, z);
    kl::eval(estimate.x, estimate.p);
    times.push_back(double(step));
    misses.push_back(
        std::sqrt(kl::mean(kl::square(kl::matmul(model.h, estimate.x - truth))).item()));
  }

  const double expected = std::sqrt(kl::mean(estimate.p(kl::ellipsis, 0, 0)).item());
  std::cout << "The positions are off by " << misses.back() << ", which is "
            << misses.back() / expected << " times what the filters expect\n";
  example::save_curve(picture, times, misses,
                      {"The error of the filters' positions", "measurements", "root mean square"});
} catch (const std::exception& error) {
  return example::report(error);
}
