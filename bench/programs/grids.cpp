#include "programs/programs.hpp"

namespace bench {
namespace {

Floats transpose_add(const Floats& a, const Floats& b) { return a + kl::transpose(b); }

/// One midpoint Runge-Kutta step of advection and diffusion on a periodic grid.
Floats advect(const Floats& tracer, const Floats& u, const Floats& v) {
  const auto slope = [&](const Floats& t) -> Floats {
    const auto west = kl::roll(t, 1, 1), east = kl::roll(t, -1, 1);
    const auto south = kl::roll(t, 1, 0), north = kl::roll(t, -1, 0);
    const auto diffusion = 0.1 * (west + east + south + north - 4 * t);
    return diffusion - 0.5 * (u * (east - west) + v * (north - south));
  };
  return tracer + 0.1 * slope(tracer + 0.05 * slope(tracer));
}

}  // namespace

void run_transpose_add(Trial& trial) {
  const Index side = trial.side();
  const auto a = trial.input({side, side}), b = trial.input({side, side});
  const auto check = [&](const Floats& result) {
    const auto y = download(result, {side, side});
    for_all(side * side,
            [&](Index i) { expect(i, y[i], a[i] + b[i % side * side + i / side], 1e-6); });
  };
  trial.run(12 * side * side, [&] { return transpose_add(a, b); }, check);
}

void run_advect(Trial& trial) {
  const Index side = trial.side();
  const kl::Shape shape{side, side};
  const auto tracer = trial.input(shape), u = trial.input(shape), v = trial.input(shape);

  const auto at = [&](Index y, Index x) { return (y + side) % side * side + (x + side) % side; };
  const auto slope = [&](const auto& t, Index y, Index x) {
    const double west = t(y, x - 1), east = t(y, x + 1), south = t(y - 1, x), north = t(y + 1, x);
    return 0.1 * (west + east + south + north - 4 * t(y, x)) -
           0.5 * (u[at(y, x)] * (east - west) + v[at(y, x)] * (north - south));
  };
  const auto start = [&](Index y, Index x) { return tracer[at(y, x)]; };
  const auto middle = [&](Index y, Index x) { return start(y, x) + 0.05 * slope(start, y, x); };
  const auto check = [&](const Floats& result) {
    const auto got = download(result, shape);
    // Whole rows, the first and last among them, so that all four edges are seen.
    for_sample(side, 128, [&](Index y) {
      for (Index x = 0; x < side; ++x) {
        expect(at(y, x), got[at(y, x)], start(y, x) + 0.1 * slope(middle, y, x), 1e-6);
      }
    });
  };
  trial.run(16 * side * side, [&] { return advect(tracer, u, v); }, check);
}

}  // namespace bench
