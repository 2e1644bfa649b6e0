#pragma once

#include <complex>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <tuple>

namespace example {

namespace kl = kiln;

using Spectrum = kl::Tensor<std::complex<float>>;

/// The Navier-Stokes equations for the vorticity in a periodic square of side 2 pi. Derivatives are
/// taken of the spectrum, and products on the grid: a pseudo-spectral method.
class Turbulence {
 public:
  /// `cells` is even.
  Turbulence(std::int64_t cells, double viscosity, double dt)
      : ky_(kl::fft::fftfreq<float>(cells, 1.0 / double(cells))(kl::ellipsis, kl::newaxis)),
        kx_(kl::fft::rfftfreq<float>(cells, 1.0 / double(cells))),
        dt_(dt) {
    const auto squared = kx_ * kx_ + ky_ * ky_;
    inverse_laplacian_ = kl::where(squared > 0, 1 / squared, 0);
    half_decay_ = kl::exp(-viscosity * dt / 2 * squared);
    // Products of waves above two thirds of the highest would alias.
    kept_ = kl::astype<float>(3 * kl::maximum(kx_, kl::abs(ky_)) < double(cells));
    kl::eval(kx_, ky_, inverse_laplacian_, half_decay_, kept_);
  }

  /// The spectrum of a vorticity, without the waves that the method cannot keep.
  [[nodiscard]] Spectrum spectrum_of(const kl::Tensor<float>& vorticity) const {
    return kept_ * kl::fft::rfft2(vorticity);
  }

  /// The velocity along x and along y, on the grid.
  [[nodiscard]] auto velocity(const Spectrum& w) const {
    const Spectrum stream = inverse_laplacian_ * w;
    return std::tuple{derivative(stream, ky_), derivative(stream, -kx_)};
  }

  /// The rate at which the flow changes the vorticity by carrying it along.
  [[nodiscard]] Spectrum advection(const Spectrum& w) const {
    const auto [u, v] = velocity(w);
    return spectrum_of(-u * derivative(w, kx_) - v * derivative(w, ky_));
  }

  /// Runge-Kutta of order 4, with an integrating factor that makes the viscous decay exact.
  [[nodiscard]] Spectrum step(const Spectrum& w) const {
    const kl::Tensor<float>& e = half_decay_;
    const Spectrum a = advection(w);
    const Spectrum b = advection(e * (w + dt_ / 2 * a));
    const Spectrum c = advection(e * w + dt_ / 2 * b);
    const Spectrum d = advection(e * (e * w + dt_ * c));
    return e * (e * (w + dt_ / 6 * a) + dt_ / 3 * (b + c)) + dt_ / 6 * d;
  }

  /// The mean kinetic energy.
  [[nodiscard]] double energy(const Spectrum& w) const {
    const auto [u, v] = velocity(w);
    return kl::mean(u * u + v * v).item() / 2;
  }

 private:
  /// The derivative along the axis that has these wavenumbers, on the grid.
  static kl::Tensor<float> derivative(const Spectrum& f, const kl::Tensor<float>& k) {
    return kl::fft::irfft2(kl::complex(-k * kl::imag(f), k * kl::real(f)));
  }

  kl::Tensor<float> ky_, kx_, inverse_laplacian_, half_decay_, kept_;
  double dt_;
};

}  // namespace example
