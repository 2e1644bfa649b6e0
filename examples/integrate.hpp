#pragma once

#include <cstdint>
#include <kiln/kiln.hpp>
#include <numbers>

namespace example {

namespace kl = kiln;

/// The midpoint rule. `f` takes a row of points, and may broadcast it against columns of parameters
/// to give one integral for each. No sample is stored.
template <class Function>
kl::Tensor<double> integrate(const Function& f, double from, double to, std::int64_t samples) {
  const double width = (to - from) / static_cast<double>(samples);
  return width * kl::sum(f(from + width * (kl::arange<double>(samples) + 0.5)), -1);
}

/// Bessel's integral: J0(x) is the mean of cos(x sin t) over t from 0 to pi.
inline kl::Tensor<double> bessel_j0(const kl::Tensor<double>& x, std::int64_t samples) {
  const auto integrand = [&](const auto& t) {
    return kl::cos(kl::expand_dims(x, -1) * kl::sin(t));
  };
  return integrate(integrand, 0, std::numbers::pi, samples) / std::numbers::pi;
}

}  // namespace example
