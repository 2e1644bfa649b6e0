#pragma once

#include <cstdint>
#include <kiln/kiln.hpp>

namespace example {

namespace kl = kiln;

/// Particles in the unit square, as columns.
struct Particles {
  kl::Tensor<float> x, y, vx, vy;
  kl::Tensor<std::int64_t> id;

  /// The particles at some positions in the columns. All five are gathered by one kernel.
  [[nodiscard]] Particles operator()(const kl::Tensor<std::int64_t>& index) const {
    Particles chosen{x(index), y(index), vx(index), vy(index), id(index)};
    kl::eval(chosen.x, chosen.y, chosen.vx, chosen.vy, chosen.id);
    return chosen;
  }
};

/// Particles all over the square, flying in all directions at speeds from 0.5 to 1.
inline Particles scatter_particles(std::int64_t count, std::int64_t seed) {
  kl::Philox rng{seed};
  const auto speed = rng.uniform<float>({count}, 0.5, 1);
  const auto heading = rng.uniform<float>({count}, 0, 2);
  return {rng.uniform<float>({count}), rng.uniform<float>({count}), speed * kl::cospi(heading),
          speed * kl::sinpi(heading), kl::arange<std::int64_t>(count)};
}

/// Moves the particles, drops those that leave the square, and sorts the rest by their cell in a
/// grid of `side` by `side`. Those in one cell keep their order.
inline Particles advance(Particles p, double dt, int side) {
  p.x += dt * p.vx;
  p.y += dt * p.vy;
  const auto inside = kl::flatnonzero(p.x >= 0 && p.x < 1 && p.y >= 0 && p.y < 1);
  const auto cell =
      kl::astype<int>(p.y(inside) * side) * side + kl::astype<int>(p.x(inside) * side);
  return p(inside(kl::argsort(cell)));
}

}  // namespace example
