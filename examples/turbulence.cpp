#include "turbulence.hpp"

#include <cmath>
#include <iostream>
#include <numbers>
#include <stdexcept>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t cells = 512, steps = 3000, seed = 1;
  double viscosity = 1e-4;
  std::string picture = "turbulence.png";
  example::parse_arguments(argc, argv, "Draws the vortices that emerge in 2-D turbulence.",
                           {{"--cells", &cells, "Along each side; an even number", 32, 16384},
                            {"--viscosity", &viscosity, "The kinematic viscosity", 0},
                            {"--steps", &steps, "Time steps"},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--picture", &picture, "A .png or .svg file"}});
  if (cells % 2 != 0) throw std::invalid_argument("--cells must be even");

  // White noise, of which only the waves near a wavenumber of 10 are left.
  const example::Turbulence flow(cells, viscosity, 1.5 / double(cells));
  const auto k =
      kl::hypot(kl::fft::fftfreq<float>(cells, 1.0 / double(cells))(kl::ellipsis, kl::newaxis),
                kl::fft::rfftfreq<float>(cells, 1.0 / double(cells)));
  example::Spectrum w = flow.spectrum_of(kl::Philox{seed}.normal<float>({cells, cells})) *
                        kl::exp(-kl::square(k - 10) / 8) * (k > 0);
  w *= std::sqrt(0.125 / flow.energy(w));

  const double first = flow.energy(w);
  w = kl::fori_loop(0, steps, w, [&](auto, const auto& now) { return flow.step(now); });
  const double kept = flow.energy(w) / first;
  if (!(kept < 1.01)) throw std::runtime_error("the flow blew up: raise --viscosity");
  std::cout << "The flow has kept " << 100 * kept << "% of its energy\n";

  const auto vorticity = kl::fft::irfft2(w);
  const double most = 4 * kl::stddev(vorticity).item();
  constexpr double side = 2 * std::numbers::pi;
  example::save_image(picture, kl::astype<double>(kl::clip(vorticity, -most, most)).to_vector(),
                      cells, {0, side, 0, side}, {"Vorticity in decaying turbulence", "x", "y"});
} catch (const std::exception& error) {
  return example::report(error);
}
