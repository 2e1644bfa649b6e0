#include "conjugate_gradient.hpp"

#include <algorithm>
#include <iostream>
#include <string>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t cells = 512;
  double tolerance = 1e-10;
  std::string picture = "conjugate_gradient.png";
  example::parse_arguments(argc, argv, "Solves Poisson's equation on a square, with no matrix.",
                           {{"--cells", &cells, "Along each side", 2},
                            {"--tolerance", &tolerance, "Of the relative residual", 1e-16, 0.5},
                            {"--picture", &picture, "A .png or .svg file"}});

  // The stencil is exact for a product of parabolas, so all of the error is the solver's.
  const auto position = kl::arange<double>(1, cells) / cells;
  const example::Grid across = position * (1 - position), down = kl::expand_dims(across, 1);
  const example::Solution solution = example::conjugate_gradient(
      example::minus_laplacian, 2 * (across + down), tolerance, 10 * cells);

  std::cout << "After " << solution.residuals.size() << " steps the residual is "
            << solution.residuals.back() << " and the largest error is "
            << kl::max(kl::abs(solution.x - across * down)).item() << '\n';
  std::vector<double> steps, digits;
  for (const double residual : solution.residuals) {
    steps.push_back(double(steps.size() + 1));
    digits.push_back(std::log10(std::max(residual, 1e-20)));
  }
  example::save_curve(picture, steps, digits, {"Conjugate gradients", "step", "log10 residual"});
} catch (const std::exception& error) {
  return example::report(error);
}
