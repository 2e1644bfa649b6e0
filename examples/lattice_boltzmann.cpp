#include "lattice_boltzmann.hpp"

#include <iostream>
#include <stdexcept>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t diameter = 32, steps = 20000;
  double reynolds = 120;
  std::string picture = "lattice_boltzmann.png";
  example::parse_arguments(argc, argv, "Draws the vortices that a cylinder sheds in a stream.",
                           {{"--diameter", &diameter, "Cells across the cylinder", 4, 1000},
                            {"--reynolds", &reynolds, "The Reynolds number"},
                            {"--steps", &steps, "Time steps"},
                            {"--picture", &picture, "A .png or .svg file"}});

  constexpr double speed = 0.1;  // in cells for a step, and well under that of sound
  const std::int64_t height = 8 * diameter, width = 22 * diameter;
  const auto y = kl::linspace<float>(-4, 4, height)(kl::ellipsis, kl::newaxis);
  const auto x = kl::linspace<float>(-4, 18, width);
  const kl::Tensor<bool> solid = x * x + y * y < 0.25;

  // A gust across the wake breaks the symmetry, which rounding alone would take long to do.
  const auto ones = kl::ones<float>({height, width});
  const auto gust = 0.5 * speed * kl::exp(-(x - 2) * (x - 2) - y * y);
  const kl::Tensor<float> start = example::equilibrium({ones, gust, speed * ones});
  const kl::Tensor<float> inflow = start(kl::ellipsis, 0);
  kl::eval(solid, start, inflow);

  const double viscosity = speed * double(diameter) / reynolds;
  const example::Moments flow =
      example::moments_of(example::blow(start, solid, inflow, viscosity, steps));
  const double fastest = kl::max(kl::where(solid, 0, kl::hypot(flow.uy, flow.ux))).item();
  if (!(fastest < 1)) {
    throw std::runtime_error("the flow blew up: raise --diameter, or lower --reynolds");
  }
  std::cout << "The fastest flow is " << fastest / speed << " times the stream's\n";

  const auto spin = kl::clip(example::vorticity(flow) * diameter / speed, -3, 3);
  example::save_image(picture, kl::astype<double>(kl::where(solid, -3, spin)).to_vector(), width,
                      {-4, 18, -4, 4}, {"Vorticity behind a cylinder", "diameters", "diameters"});
} catch (const std::exception& error) {
  return example::report(error);
}
