#include "integrate.hpp"

#include <algorithm>
#include <iostream>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t integrals = 1'000'000, samples = 256;
  double end = 50;
  std::string picture = "integrate.png";
  example::parse_arguments(argc, argv, "Computes the Bessel function J0 from its integral.",
                           {{"--integrals", &integrals, "Values of x, from 0", 2},
                            {"--end", &end, "The last x", 0},
                            {"--samples", &samples, "Points in each integral"},
                            {"--picture", &picture, "A .png or .svg file"}});

  const auto x = kl::linspace<double>(0, end, integrals);
  const auto j0 = example::bessel_j0(x, samples);
  kl::eval(j0);

  const kl::Stats stats = kl::stats();
  std::cout << integrals * samples << " samples, " << stats.kernels_launched << " kernels, "
            << stats.peak_bytes << " bytes\nJ0(" << end << ") = " << j0(-1).item() << '\n';
  const auto some = kl::slice({}, {}, std::max<std::int64_t>(1, integrals / 2000));
  example::save_curve(picture, x(some).to_vector(), j0(some).to_vector(),
                      {"Bessel's integral", "x", "J0(x)"});
} catch (const std::exception& error) {
  return example::report(error);
}
