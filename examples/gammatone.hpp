#pragma once

#include <complex>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <numbers>

namespace example {

namespace kl = kiln;

/// Frequencies in Hz at places on the ear's own scale, which counts equivalent rectangular
/// bandwidths (ERB).
inline kl::Tensor<double> hertz_at(const kl::Tensor<double>& erb_number) {
  return (kl::exp10(erb_number / 21.4) - 1) / 0.00437;
}

/// Passes a signal through a fourth-order gammatone filter for each frequency. Gives the envelopes,
/// as (frequency, time): a sine of amplitude 1 at a filter's own frequency gives 1.
inline kl::Tensor<double> envelopes(const kl::Tensor<double>& signal,
                                    const kl::Tensor<double>& frequencies, double sample_rate) {
  const double radians_per_hertz = 2 * std::numbers::pi / sample_rate;
  const auto centre = kl::expand_dims(frequencies, 1);
  const auto decay = kl::exp(-radians_per_hertz * 1.019 * (24.7 + 0.108 * centre));
  const auto turn = radians_per_hertz * centre;
  const auto pole = kl::complex(decay * kl::cos(turn), decay * kl::sin(turn));

  kl::Tensor<std::complex<double>> band = kl::astype<std::complex<double>>(signal);
  for (int order = 0; order < 4; ++order) band = kl::linear_recurrence(pole, band);
  return 2 * kl::pow(1 - decay, 4) * kl::abs(band);
}

/// The power in decibels, down to -80, of each row in frames of `hop` samples.
inline kl::Tensor<double> decibels(const kl::Tensor<double>& rows, std::int64_t hop) {
  const std::int64_t frames = rows.shape()[1] / hop;
  const auto framed = kl::reshape(rows(kl::slice(), kl::slice(0, frames * hop)), {-1, frames, hop});
  return 10 * kl::log10(kl::mean(framed * framed, 2) + 1e-8);
}

}  // namespace example
