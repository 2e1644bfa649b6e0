#include "health_index.hpp"

#include <algorithm>
#include <iostream>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"
#include "support/progress.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t runs = 1000, steps = 4160, values = 200, seed = 1;
  std::string picture = "health_index.png";
  example::parse_arguments(argc, argv, "The mean time for an AR(1) walk to reach zero, by rho.",
                           {{"--runs", &runs, "Walks for each value of rho"},
                            {"--steps", &steps, "Weeks in a walk"},
                            {"--values", &values, "Values of rho, from -0.95 to 0.95"},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--picture", &picture, "A .png or .svg file"}});

  const std::vector<double> rhos = kl::linspace<double>(-0.95, 0.95, values).to_vector();
  std::vector<double> weeks;
  for (const double rho : rhos) {
    // Every rho sees the same shocks, which makes the curve smooth.
    weeks.push_back(kl::mean(example::first_passage(rho, runs, int(steps), seed)).item());
    if (weeks.size() == 1) kl::reset_stats();
    example::show_progress(std::ssize(weeks), values);
  }

  const auto best = std::ranges::max_element(weeks) - weeks.begin();
  std::cout << "The longest mean time is " << weeks[best] << " weeks, at rho = " << rhos[best]
            << "\nCompiled after the first value of rho: "
            << kl::stats().kernels_compiled + kl::stats().disk_cache_hits << " kernels\n";
  example::save_curve(picture, rhos, weeks, {"Mean time to first reach zero", "rho", "weeks"});
} catch (const std::exception& error) {
  return example::report(error);
}
