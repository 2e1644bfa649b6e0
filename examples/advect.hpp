#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <kiln/kiln.hpp>
#include <utility>
#include <vector>

namespace example {

namespace kl = kiln;
using Field = kl::Tensor<double>;

/// How the grid's first axis is split among processes. If left out, it is not.
struct Split {
  std::function<Field(const Field&)> own_rows, with_periodic_halo;
};

/// A steady flow in the unit square or cube, which carries and diffuses a tracer. With walls it is
/// one eddy; without, four eddies in a current that leaves by one side and returns by the other.
class Flow {
 public:
  Flow(int dimensions, std::int64_t cells, bool walled, Split split = {})
      : spacing_(1 / static_cast<double>(cells)), walled_(walled), split_(std::move(split)) {
    for (int axis = 0; axis < dimensions; ++axis) {
      std::vector<std::int64_t> shape(dimensions, 1);
      shape[axis] = cells;
      position_.push_back(kl::reshape((kl::arange<double>(cells) + 0.5) * spacing_, shape));
    }
    if (split_.own_rows) position_[0] = split_.own_rows(position_[0]);
    const double turns = walled ? 1 : 2, eddy = walled ? 1 : 0.5, current = walled ? 0 : 0.3;
    const auto x = turns * position_[dimensions - 1], y = turns * position_[dimensions - 2];
    if (dimensions == 3) velocity_.emplace_back(current + 0.2 * kl::sinpi(turns * position_[0]));
    velocity_.emplace_back(current - eddy * kl::cospi(x) * kl::sinpi(y));
    velocity_.emplace_back(current + eddy * kl::sinpi(x) * kl::cospi(y));
    for (const Field& component : velocity_) kl::eval(component);
  }

  /// A time step, and a diffusivity, with which even Euler's method is stable.
  [[nodiscard]] double time_step() const { return spacing_ / 5; }
  [[nodiscard]] double diffusivity() const { return spacing_ / 8; }
  /// The velocity along each axis.
  [[nodiscard]] const std::vector<Field>& velocity() const { return velocity_; }

  /// A Gaussian blob off the centre.
  [[nodiscard]] Field blob() const {
    Field squares = kl::zeros<double>({});
    for (const Field& x : position_) squares = squares + kl::square(x - 0.3);
    return kl::exp(-60 * squares);
  }

  /// One Runge-Kutta step. The equation is linear, so `order` stages of this simple form reach that
  /// order.
  [[nodiscard]] Field step(const Field& tracer, double dt, int order) const {
    Field stage = tracer;
    for (int k = order; k > 0; --k) stage = tracer + dt / k * slope(stage);
    return stage;
  }

 private:
  [[nodiscard]] std::pair<Field, Field> neighbours(const Field& t, int axis) const {
    if (axis > 0 || !split_.own_rows) return {kl::roll(t, 1, axis), kl::roll(t, -1, axis)};
    const Field wide = split_.with_periodic_halo(t);
    return {wide(kl::slice(0, -2)), wide(kl::slice(2, {}))};
  }

  /// The tracer's rate of change, by central differences. Beyond a wall lies the cell's own value.
  [[nodiscard]] Field slope(const Field& t) const {
    Field sum = kl::zeros_like(t);
    for (int axis = 0; axis < std::ssize(position_); ++axis) {
      auto [behind, ahead] = neighbours(t, axis);
      if (walled_) {
        behind = kl::where(position_[axis] < spacing_, t, behind);
        ahead = kl::where(position_[axis] > 1 - spacing_, t, ahead);
      }
      sum += diffusivity() / (spacing_ * spacing_) * (ahead - 2 * t + behind) -
             0.5 / spacing_ * velocity_[axis] * (ahead - behind);
    }
    return sum;
  }

  double spacing_;
  bool walled_;
  Split split_;
  std::vector<Field> position_, velocity_;
};

/// The power of the time step with which the error falls, from runs of 4, 8 and 16 steps.
inline double observed_order(const Flow& flow, int order) {
  const auto run = [&](int steps) {
    Field tracer = flow.blob();
    for (int i = 0; i < steps; ++i) {
      kl::eval(tracer);
      tracer = flow.step(tracer, 4 * flow.time_step() / steps, order);
    }
    kl::eval(tracer);
    return tracer;
  };
  const auto distance = [](const Field& a, const Field& b) {
    return std::sqrt(kl::sum(kl::square(a - b)).item());
  };
  const Field coarse = run(4), medium = run(8), fine = run(16);
  return std::log2(distance(coarse, medium) / distance(medium, fine));
}

}  // namespace example
