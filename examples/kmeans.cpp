// Lloyd's algorithm, on points that are scattered around known centres.

#include <iostream>
#include <kiln/kiln.hpp>

namespace kl = kiln;

int main() {
  const int count = 200'000, clusters = 8, dimensions = 16;
  kl::Philox rng{1};
  const kl::Tensor truth = rng.normal<float>({clusters, dimensions}, 0, 5);
  const kl::Tensor points =
      truth(kl::arange<int>(count) % clusters) + rng.normal<float>({count, dimensions});
  kl::eval(points);

  kl::Tensor centres = points(kl::slice(clusters));
  for (int round = 1; round <= 100; ++round) {
    // The table of distances is never stored: it lives inside the kernel that finds its minima.
    const auto distances = kl::sum(kl::square(points(kl::slice(), kl::newaxis) - centres), -1);
    const kl::Tensor nearest = kl::argmin(distances, 1);
    const kl::Tensor sizes = kl::scatter_add(kl::zeros<float>({clusters, 1}), nearest, 1);
    const kl::Tensor sums = kl::scatter_add(kl::zeros_like(centres), nearest, points);
    const kl::Tensor moved = kl::where(sizes > 0, sums / sizes, centres);
    const bool settled = kl::allclose(moved, centres, {.atol = 1e-3});
    centres = moved;
    if (settled) {
      std::cout << "Settled in round " << round << '\n';
      break;
    }
  }
  std::cout << "The largest error is " << kl::max(kl::abs(centres - truth)).item() << '\n';
}
