#include "gammatone.hpp"

#include <cmath>
#include <sndfile.hh>
#include <vector>

#include "support/devices.hpp"

namespace example {
namespace {

constexpr double rate = 48000, two_pi = 2 * std::numbers::pi;

/// The envelope at one time, by convolution with the filter's impulse response.
double convolved(const std::vector<double>& signal, double frequency, int time) {
  const double bandwidth = two_pi * 1.019 * (24.7 + 0.108 * frequency) / rate;
  std::complex<double> sum;
  for (int lag = 0; lag <= time; ++lag) {
    const double gamma = (lag + 1.0) * (lag + 2.0) * (lag + 3.0) / 6 * std::exp(-bandwidth * lag);
    sum += signal[time - lag] * std::polar(gamma, two_pi * frequency * lag / rate);
  }
  return 2 * std::pow(-std::expm1(-bandwidth), 4) * std::abs(sum);
}

using Gammatone = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Gammatone);

TEST_P(Gammatone, EqualsAConvolutionOfARecording) {
  constexpr int samples = 8000;
  SndfileHandle file("/usr/share/sounds/alsa/Front_Center.wav");
  std::vector<double> signal(samples);
  ASSERT_EQ(file.read(signal.data(), samples), samples) << file.strError();
  const auto frequencies = hertz_at(kl::linspace<double>(1.84, 33.3, 64)).to_vector();
  EXPECT_NEAR(frequencies.front(), 50, 0.5);
  EXPECT_NEAR(frequencies.back(), 8000, 10);

  const auto got = envelopes(kl::tensor(signal), kl::tensor(frequencies), rate).to_vector();
  for (int channel = 0; channel < 64; ++channel) {
    for (const int time : {2500 + channel, samples - 1}) {
      const double want = convolved(signal, frequencies[channel], time);
      ASSERT_NEAR(got[channel * samples + time], want, 1e-8 * want) << channel << ' ' << time;
    }
  }
}

TEST_P(Gammatone, MeasuresPowerInWholeFrames) {
  const auto got = decibels(kl::tensor<double>({10, -10, 0, 0, 7}, {1, 5}), 2).to_vector();
  ASSERT_EQ(got.size(), 2U);
  EXPECT_NEAR(got[0], 20, 1e-6);
  EXPECT_NEAR(got[1], -80, 1e-6);
}

}  // namespace
}  // namespace example
