#include "corners.hpp"

#include <iostream>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::string photograph = KILN_EXAMPLE_DATA "/camera.png", picture = "corners.png";
  std::int64_t spacing = 5;
  double quality = 0.01;
  example::parse_arguments(
      argc, argv, "Finds the corners in a photograph.",
      {{"--photograph", &photograph, "A PNG file"},
       {"--quality", &quality, "The weakest corner, as a part of the strongest", 0, 1},
       {"--spacing", &spacing, "The least distance between corners, in pixels", 1, 1000},
       {"--picture", &picture, "A .png or .svg file"}});

  const example::Photograph photo = example::load_photograph(photograph);
  const auto image = kl::tensor(photo.brightness, {photo.height, photo.width});
  const auto found = example::corners(image, quality, spacing);
  std::cout << found.shape()[0] << " corners in " << photo.width << " x " << photo.height
            << " pixels\n";
  example::save_marked(picture, photo, found.to_vector(), {"Harris corners", "column", "row"});
} catch (const std::exception& error) {
  return example::report(error);
}
