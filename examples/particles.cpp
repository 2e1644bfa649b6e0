#include "particles.hpp"

#include <iostream>
#include <utility>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

int main(int argc, char** argv) try {
  std::int64_t count = 1'000'000, side = 64, seed = 1;
  double dt = 0.0625;
  std::string picture = "particles.png";
  example::parse_arguments(argc, argv, "Keeps particles sorted by cell until all have flown out.",
                           {{"--particles", &count, "How many there are at first", 0},
                            {"--cells", &side, "Along each side of the square", 1, 32768},
                            {"--dt", &dt, "The time step", 1e-4},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--picture", &picture, "A .png or .svg file"}});

  example::Particles particles = example::scatter_particles(count, seed);
  std::vector<double> times{0}, counts{double(count)};
  do {
    particles = example::advance(std::move(particles), dt, int(side));
    times.push_back(times.back() + dt);
    counts.push_back(double(particles.id.size()));
    std::cout << "Time " << times.back() << ": " << particles.id.size() << " particles\n";
  } while (particles.id.size() > 0);

  example::save_curve(picture, times, counts,
                      {"Particles left in the square", "time", "particles"});
} catch (const std::exception& error) {
  return example::report(error);
}
