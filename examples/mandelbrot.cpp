#include "mandelbrot.hpp"

#include <iostream>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::int64_t width = 1000, limit = 500;
  std::string picture = "mandelbrot.png";
  example::parse_arguments(argc, argv, "Draws the Mandelbrot set.",
                           {{"--width", &width, "Points along the real axis", 2, 30000},
                            {"--limit", &limit, "The most rounds for one point"},
                            {"--picture", &picture, "A .png or .svg file"}});

  const example::Bounds view{.left = -2.2, .right = 0.8, .bottom = -1.2, .top = 1.2};
  const auto x = kl::linspace<double>(view.left, view.right, width, {.endpoint = false});
  const auto y = kl::linspace<double>(view.bottom, view.top, width * 4 / 5, {.endpoint = false});
  const auto rounds = example::escape_times(x, y, int(limit));
  kl::eval(rounds);

  const auto inside = rounds == limit;
  const double view_area = (view.right - view.left) * (view.top - view.bottom);
  std::cout << "The set's area is about " << view_area * kl::mean(inside).item() << '\n';
  example::save_image(picture, kl::where(inside, 0.0, kl::log(rounds)).to_vector(), width, view,
                      {"The Mandelbrot set", "real", "imaginary"});
} catch (const std::exception& error) {
  return example::report(error);
}
