#include "advect.hpp"

#include <iostream>

#include "support/arguments.hpp"
#include "support/picture.hpp"
#include "support/progress.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t dimensions = 2, cells = 256, order = 4;
  double duration = 1.5;
  bool walled = false;
  std::string picture = "advect.png";
  example::parse_arguments(argc, argv, "Carries a tracer along a swirling flow.",
                           {{"--dimensions", &dimensions, "2 or 3", 2, 3},
                            {"--cells", &cells, "Along each side"},
                            {"--order", &order, "Of the Runge-Kutta method, 1 to 4", 1, 4},
                            {"--time", &duration, "How long the flow runs", 0},
                            {"--walled", &walled, "Walls in place of periodic sides"},
                            {"--picture", &picture, "A .png or .svg file"}});

  // On a finer grid the steps are so short that rounding hides the fourth-order error.
  const example::Flow coarse(int(dimensions), 32, walled);
  for (int k = 1; k <= 4; ++k) {
    std::cout << "Runge-Kutta " << k << ": order " << example::observed_order(coarse, k) << '\n';
  }

  const example::Flow flow(int(dimensions), cells, walled);
  const std::int64_t steps = std::llround(duration / flow.time_step());
  example::Field tracer = flow.blob();
  for (std::int64_t step = 1; step <= steps; ++step) {
    tracer = flow.step(tracer, flow.time_step(), int(order));
    kl::eval(tracer);
    example::show_progress(step, steps);
  }

  if (dimensions == 3) tracer = kl::mean(tracer, 0);
  example::save_image(picture, tracer.to_vector(), cells, {}, {"Tracer", "x", "y"});
} catch (const std::exception& error) {
  return example::report(error);
}
