#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <tuple>

#include "fields/fields.hpp"

namespace bench {
namespace {

using Complexes = kl::Tensor<std::complex<float>>;

constexpr double box = 16, cutoff = 2.5, closest = 0.8;

/// The force on each atom in a periodic box, and its energy. Positions have the shape {n, 3}.
std::tuple<Floats, Floats> lennard_jones(const Floats& positions) {
  Floats gaps = positions(kl::slice(), kl::newaxis) - positions;
  gaps -= box * kl::round(gaps / box);
  const Floats r2 = kl::sum(gaps * gaps, -1);
  const auto inverse = kl::where(r2 > 0 && r2 < cutoff * cutoff, 1 / kl::maximum(r2, closest), 0);
  const auto sixth = inverse * inverse * inverse;
  const auto push = 24 * inverse * sixth * (2 * sixth - 1);
  return {kl::sum(gaps * push(kl::ellipsis, kl::newaxis), 1), kl::sum(2 * sixth * (sixth - 1), 1)};
}

/// The Fourier transform of each row. Each step joins pairs of transforms of half the length.
Complexes fft(const Complexes& signals) {
  const Index batch = signals.shape()[0], length = signals.shape()[1];
  Complexes x = kl::reshape(signals, {batch, 1, length});
  for (Index done = 1; done < length; done *= 2) {
    const auto halves = kl::split(x, 2, 2);
    const auto turns = kl::reshape(kl::arange<float>(done), {done, 1}) / done;
    const Complexes odd = kl::complex(kl::cospi(turns), -kl::sinpi(turns)) * halves[1];
    x = kl::concatenate({halves[0] + odd, halves[0] - odd}, 1);
  }
  return kl::reshape(x, {batch, length});
}

}  // namespace

void run_lennard_jones(Trial& trial) {
  const Index n = trial.size(16'000, 2000, 200);
  // On a fine lattice, so that the reference agrees on which pairs are within the cutoff.
  const auto sites = trial.input<std::int32_t>({n, 3}, 0, 64 * box);
  const Floats positions = kl::astype<float>(sites.tensor()) / 64;
  kl::eval(positions);
  const auto check = [&](const Floats& forces, const Floats& energies) {
    const auto force = download(forces, {n, 3}), energy = download(energies, n);
    for_sample(n, 200, [&](Index i) {
      std::array<double, 3> gap{}, total{};
      double potential = 0;
      for (Index j = 0; j < n; ++j) {
        for (int d = 0; d < 3; ++d)
          gap[d] = std::remainder((sites[3 * i + d] - sites[3 * j + d]) / 64, box);
        const double r2 = gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2];
        if (r2 == 0 || r2 >= cutoff * cutoff) continue;
        const double r = std::sqrt(std::max(r2, closest));
        potential += 2 * (std::pow(r, -12) - std::pow(r, -6));
        for (int d = 0; d < 3; ++d)
          total[d] += gap[d] * (48 * std::pow(r, -14) - 24 * std::pow(r, -8));
      }
      for (int d = 0; d < 3; ++d) expect(3 * i + d, force[3 * i + d], total[d], 1e-3);
      expect(i, energy[i], potential, 1e-4);
    });
  };
  trial.run(0, [&] { return lennard_jones(positions); }, check);
}

void run_fft(Trial& trial) {
  constexpr Index length = 256;
  const kl::Shape shape{trial.size(1 << 16, 1 << 13, 5), length};
  const auto re = trial.input(shape), im = trial.input(shape);
  const Complexes signals = kl::complex(re.tensor(), im.tensor());
  kl::eval(signals);
  const auto check = [&](const Complexes& result) {
    const auto got = download(result, shape);
    for_sample(count_of(shape), 2048, [&](Index i) {
      const Index frequency = i % length, first = i - frequency;
      std::complex<double> want;
      for (Index t = 0; t < length; ++t) {
        const double angle = -2 * std::numbers::pi * static_cast<double>(frequency * t) / length;
        want += std::complex(re[first + t], im[first + t]) * std::polar(1.0, angle);
      }
      expect(i, got[i].real(), want.real(), 2e-5);
      expect(i, got[i].imag(), want.imag(), 2e-5);
    });
  };
  trial.run(16 * count_of(shape), [&] { return fft(signals); }, check);
}

}  // namespace bench
