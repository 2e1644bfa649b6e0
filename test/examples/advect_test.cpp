#include "advect.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "support/devices.hpp"

namespace example {
namespace {

using Values = std::vector<double>;
constexpr int cells = 12;

/// The same equation in plain loops, stepped by the textbook methods.
struct PlainFlow {
  std::vector<Values> velocity;
  double diffusivity;
  bool walled;

  [[nodiscard]] Values slope(const Values& t) const {
    Values result(t.size());
    int stride = static_cast<int>(t.size());
    for (const Values& v : velocity) {
      stride /= cells;
      for (int i = 0; i < std::ssize(t); ++i) {
        const int here = i / stride % cells;
        const auto at = [&](int k) {
          return t[i +
                   ((walled ? std::clamp(k, 0, cells - 1) : (k + cells) % cells) - here) * stride];
        };
        result[i] += diffusivity * (at(here + 1) - 2 * t[i] + at(here - 1)) * cells * cells -
                     v[i] * (at(here + 1) - at(here - 1)) * cells / 2;
      }
    }
    return result;
  }

  /// By the Butcher tableaux of Euler, Heun and Kutta, and the classic one. The last row is b.
  [[nodiscard]] Values step(const Values& t, double dt, int order) const {
    const std::vector<std::vector<Values>> tableaux{
        {{1}},
        {{1}, {0.5, 0.5}},
        {{0.5}, {-1, 2}, {1 / 6.0, 2 / 3.0, 1 / 6.0}},
        {{0.5}, {0, 0.5}, {0, 0, 1}, {1 / 6.0, 1 / 3.0, 1 / 3.0, 1 / 6.0}}};
    std::vector<Values> slopes;
    Values stage = t;
    for (const Values& weights : tableaux[order - 1]) {
      slopes.push_back(slope(stage));
      stage = t;
      for (std::size_t k = 0; k < weights.size(); ++k) {
        for (std::size_t i = 0; i < t.size(); ++i) stage[i] += dt * weights[k] * slopes[k][i];
      }
    }
    return stage;
  }
};

void expect_plain_step(int dimensions, bool walled, int order) {
  const Flow flow(dimensions, cells, walled);
  const Field start = flow.blob();
  const Values values = start.to_vector();
  PlainFlow plain{{}, flow.diffusivity(), walled};
  for (const Field& v : flow.velocity()) {
    plain.velocity.push_back(kl::broadcast_to(v, start.shape()).to_vector());
  }
  EXPECT_THAT(
      flow.step(start, flow.time_step(), order).to_vector(),
      testing::Pointwise(testing::DoubleNear(1e-13), plain.step(values, flow.time_step(), order)))
      << dimensions << "-D, walled " << walled << ", order " << order;
}

using Advect = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Advect);

TEST_P(Advect, StepsLikeTheTextbookMethods) {
  expect_plain_step(2, false, 3);
  expect_plain_step(2, true, 4);
  expect_plain_step(3, false, 1);
  expect_plain_step(3, true, 2);
}

TEST_P(Advect, ConvergesAtItsOrder) {
  const Flow flow(2, cells, true);
  for (int order = 1; order <= 4; ++order) EXPECT_NEAR(observed_order(flow, order), order, 0.1);
}

}  // namespace
}  // namespace example
