// The tracer with the grid's rows split among the ranks.

#include "advect.hpp"

#include <iomanip>
#include <iostream>
#include <kiln/dist.hpp>

#include "support/arguments.hpp"

namespace kl = kiln;
using example::Field;

int main(int argc, char** argv) try {
  const kl::dist::Group world = kl::dist::world();
  std::int64_t dimensions = 2, cells = 256, order = 4;
  double duration = 1.5;
  bool walled = false;
  std::string output;
  example::parse_arguments(argc, argv, "Carries a tracer along a swirling flow.",
                           {{"--dimensions", &dimensions, "2 or 3", 2, 3},
                            {"--cells", &cells, "Along each side"},
                            {"--order", &order, "Of the Runge-Kutta method, 1 to 4", 1, 4},
                            {"--time", &duration, "How long the flow runs", 0},
                            {"--walled", &walled, "Walls in place of periodic sides"},
                            {"--output", &output, "A .npy file for the tracer"}});

  const example::Split split{
      [&](const Field& x) { return world.shard(x); },
      [&](const Field& x) { return world.with_halo(x, 1, {.periodic = true}); }};
  const example::Flow flow(int(dimensions), cells, walled, split);
  const std::int64_t steps = std::llround(duration / flow.time_step());
  Field tracer = flow.blob();
  for (std::int64_t step = 1; step <= steps; ++step) {
    tracer = flow.step(tracer, flow.time_step(), int(order));
    kl::eval(tracer);
  }
  tracer = world.all_gather(tracer);

  if (world.rank() != 0) return 0;
  std::cout << std::setprecision(17) << "The tracer's mean is " << kl::mean(tracer).item()
            << ", and its peak " << kl::max(tracer).item() << '\n';
  if (!output.empty()) kl::save_npy(output, tracer);
} catch (const std::exception& error) {
  return example::report(error);
}
