#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "programs/programs.hpp"

namespace bench {
namespace {

kl::Tensor<Index> nearest_centre(const Floats& points, const Floats& centres) {
  const auto delta = kl::expand_dims(points, 1) - centres;
  return kl::argmin(kl::sum(delta * delta, 2), 1);
}

std::tuple<Floats, Floats, Floats> nbody(const Floats& x, const Floats& y, const Floats& z,
                                         const Floats& mass) {
  const auto apart = [](const Floats& c) { return c - kl::expand_dims(c, 1); };
  const auto dx = apart(x), dy = apart(y), dz = apart(z);
  const auto inverse = kl::rsqrt(dx * dx + dy * dy + dz * dz + 0.01);
  const auto pull = mass * inverse * inverse * inverse;
  return {kl::sum(dx * pull, 1), kl::sum(dy * pull, 1), kl::sum(dz * pull, 1)};
}

}  // namespace

void run_nearest_centre(Trial& trial) {
  constexpr Index features = 16, classes = 64;
  const Index count = trial.n() / 128;
  const auto points = trial.input({count, features}), centres = trial.input({classes, features});
  const auto check = [&](const kl::Tensor<Index>& result) {
    const auto nearest = download(result, count);
    for_sample(count, 1 << 15, [&](Index i) {
      std::array<double, classes> distances{};
      for (Index k = 0; k < classes * features; ++k) {
        const double delta = points[i * features + k % features] - centres[k];
        distances[k / features] += delta * delta;
      }
      // Rounding may choose either of two centres that are all but equally near.
      expect(i, distances.at(nearest[i]), std::ranges::min(distances), 1e-6);
    });
  };
  trial.run(0, [&] { return nearest_centre(points, centres); }, check);
}

void run_nbody(Trial& trial) {
  const Index n = trial.size(1 << 14, 1 << 12, 64);
  const auto x = trial.input(n, 0, 1), y = trial.input(n, 0, 1), z = trial.input(n, 0, 1);
  const auto mass = trial.input(n, 0, 1);
  const auto check = [&](const Floats& ax, const Floats& ay, const Floats& az) {
    const std::array got{download(ax, n), download(ay, n), download(az, n)};
    for_sample(n, 1024, [&](Index i) {
      std::array<double, 3> want{};
      for (Index j = 0; j < n; ++j) {
        const std::array d{x[j] - x[i], y[j] - y[i], z[j] - z[i]};
        const double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01;
        for (int k = 0; k < 3; ++k) want[k] += mass[j] * d[k] / (square * std::sqrt(square));
      }
      // Pulls cancel, so the rounding error follows the number of bodies and not the result.
      const auto bodies = static_cast<double>(n);
      for (int k = 0; k < 3; ++k) expect(i, got[k][i] / bodies, want[k] / bodies, 1e-5);
    });
  };
  trial.run(0, [&] { return nbody(x, y, z, mass); }, check);
}

}  // namespace bench
