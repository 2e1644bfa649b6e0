// Classifies Fashion-MNIST by the nearest class mean, fused and then unfused.
// The data is by Zalando Research, under the MIT licence.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <string>

#include "support/arguments.hpp"
#include "support/images.hpp"

namespace kl = kiln;

namespace {

using example::Images;

/// How many test images lie nearest to the mean of their own class. Written plainly, this makes
/// tensors of (image, class, pixel): gigabytes that fusion never stores.
std::int64_t count_right(const Images& train, const Images& test) {
  const auto pixels = [](const Images& images) {
    return kl::astype<float>(kl::expand_dims(images.pixels, 1));
  };
  const auto classes = kl::reshape(kl::arange<std::uint8_t>(10), {10, 1});
  const auto member = kl::astype<float>(kl::reshape(train.labels, {-1, 1, 1}) == classes);
  const auto means = kl::sum(member * pixels(train), 0) / kl::sum(member, 0);

  const auto distances = kl::sum(kl::square(pixels(test) - means), 2);
  return kl::sum(kl::argmin(distances, 1) == test.labels).item();
}

struct Run {
  long right, kernels;
  double peak_mb, ms;
};

Run run(const Images& train, const Images& test, bool fuse) {
  const kl::OptionsScope options{{.fuse = fuse}};
  kl::reset_stats();
  const auto start = std::chrono::steady_clock::now();
  const std::int64_t right = count_right(train, test);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  const kl::Stats stats = kl::stats();
  return {right, stats.kernels_launched, static_cast<double>(stats.peak_bytes) / 1e6, time.count()};
}

}  // namespace

int main(int argc, char** argv) try {
  std::string data = example::fashion_mnist_folder;
  example::parse_arguments(argc, argv, "Classifies Fashion-MNIST by the nearest class mean.",
                           {{"--data", &data, "The folder with the four .gz files"}});
  const Images train = example::read_images(data + "/train"),
               test = example::read_images(data + "/t10k");
  kl::eval(train.pixels, test.pixels);

  for (const bool fuse : {true, false}) {
    const Run first = run(train, test, fuse), again = run(train, test, fuse);
    if (fuse) {
      const long images = test.labels.size();
      std::printf("Fashion-MNIST (Zalando Research): %ld of %ld right, %.2f%%\n\n", again.right,
                  images, 100.0 * static_cast<double>(again.right) / static_cast<double>(images));
      std::puts("          right  kernels  peak memory  first run   next run");
    }
    std::printf("%-8s %6ld %8ld %9.0f MB %7.1f ms %7.1f ms\n", fuse ? "fused" : "unfused",
                again.right, again.kernels, again.peak_mb, first.ms, again.ms);
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
