// The health index with its walks split among the ranks.

#include "health_index.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <kiln/dist.hpp>
#include <vector>

#include "support/arguments.hpp"

namespace kl = kiln;
using Clock = std::chrono::steady_clock;

int main(int argc, char** argv) try {
  const kl::dist::Group world = kl::dist::world();
  std::int64_t runs = 1000, steps = 4160, values = 200, seed = 1;
  example::parse_arguments(argc, argv, "The mean time for an AR(1) walk to reach zero, by rho.",
                           {{"--runs", &runs, "Walks for each value of rho, over all ranks"},
                            {"--steps", &steps, "Weeks in a walk"},
                            {"--values", &values, "Values of rho, from -0.95 to 0.95"},
                            {"--seed", &seed, "Of the random numbers", 0}});

  const auto [first, count] = world.part(runs);
  const std::vector<double> rhos = kl::linspace<double>(-0.95, 0.95, values).to_vector();
  std::vector<double> weeks;
  Clock::time_point start;
  for (const double rho : rhos) {
    const kl::Tensor mine = example::first_passage_from(first, rho, count, int(steps), seed);
    weeks.push_back(double(world.all_reduce(kl::sum(mine)).item()) / double(runs));
    if (weeks.size() == 1) start = Clock::now();
  }
  const std::chrono::duration<double> seconds = Clock::now() - start;

  if (world.rank() != 0) return 0;
  const auto best = std::ranges::max_element(weeks) - weeks.begin();
  std::cout << "The longest mean time is " << weeks[best] << " weeks, at rho = " << rhos[best]
            << "\nAfter the first value of rho: " << seconds.count() << " s\n";
} catch (const std::exception& error) {
  return example::report(error);
}
