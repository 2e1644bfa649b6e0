#pragma once

#include <array>
#include <kiln/kiln.hpp>
#include <vector>

// The D2Q9 lattice-Boltzmann method with BGK collisions. The state is (9, y, x): the density of the
// particles that move to each of a cell's eight neighbours, or stay.

namespace example {

namespace kl = kiln;

struct Direction {
  int y, x;
  double weight;
};

/// The opposite of direction i is 8 - i.
inline constexpr std::array<Direction, 9> directions{{{-1, -1, 1.0 / 36},
                                                      {-1, 0, 1.0 / 9},
                                                      {-1, 1, 1.0 / 36},
                                                      {0, -1, 1.0 / 9},
                                                      {0, 0, 4.0 / 9},
                                                      {0, 1, 1.0 / 9},
                                                      {1, -1, 1.0 / 36},
                                                      {1, 0, 1.0 / 9},
                                                      {1, 1, 1.0 / 36}}};

struct Moments {
  kl::Tensor<float> density, uy, ux;
};

inline Moments moments_of(const kl::Tensor<float>& f) {
  const kl::Tensor<float> density = kl::sum(f, 0);
  return {density, (f(6) + f(7) + f(8) - f(0) - f(1) - f(2)) / density,
          (f(2) + f(5) + f(8) - f(0) - f(3) - f(6)) / density};
}

inline kl::Tensor<float> equilibrium(const Moments& flow, const Direction& to) {
  const auto along = 3 * (to.y * flow.uy + to.x * flow.ux);
  const auto speed_squared = flow.uy * flow.uy + flow.ux * flow.ux;
  return to.weight * flow.density * (1 + along + 0.5 * along * along - 1.5 * speed_squared);
}

inline kl::Tensor<float> equilibrium(const Moments& flow) {
  std::vector<kl::Tensor<float>> planes;
  planes.reserve(directions.size());
  for (const Direction& to : directions) planes.push_back(equilibrium(flow, to));
  return kl::stack(planes);
}

/// One collision and one move. Particles turn back inside `solid`, and the grid wraps round.
inline kl::Tensor<float> collide_and_stream(const kl::Tensor<float>& f,
                                            const kl::Tensor<bool>& solid, double viscosity) {
  const double rate = 1 / (3 * viscosity + 0.5);
  const Moments flow = moments_of(f);
  std::vector<kl::Tensor<float>> planes;
  for (int i = 0; i < 9; ++i) {
    const Direction& to = directions[i];
    const auto relaxed = f(i) + rate * (equilibrium(flow, to) - f(i));
    planes.push_back(kl::roll(kl::where(solid, f(8 - i), relaxed), {to.y, to.x}, {0, 1}));
  }
  return kl::stack(planes);
}

/// A wind tunnel. The first column is held at `inflow`, and the last copies its neighbour.
inline kl::Tensor<float> blow(kl::Tensor<float> f, const kl::Tensor<bool>& solid,
                              const kl::Tensor<float>& inflow, double viscosity,
                              std::int64_t steps) {
  for (std::int64_t step = 0; step < steps; ++step) {
    f = collide_and_stream(f, solid, viscosity);
    f(kl::ellipsis, 0) = inflow;
    f(kl::ellipsis, -1) = f(kl::ellipsis, -2);
  }
  return f;
}

inline kl::Tensor<float> vorticity(const Moments& flow) {
  return 0.5 * (kl::roll(flow.uy, -1, 1) - kl::roll(flow.uy, 1, 1) - kl::roll(flow.ux, -1, 0) +
                kl::roll(flow.ux, 1, 0));
}

}  // namespace example
