#include "gammatone.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <sndfile.hh>
#include <stdexcept>
#include <vector>

#include "support/arguments.hpp"
#include "support/picture.hpp"

namespace kl = kiln;

int main(int argc, char** argv) try {
  std::string sound = "/usr/share/sounds/alsa/Front_Center.wav", picture = "gammatone.png";
  std::int64_t channels = 64;
  example::parse_arguments(argc, argv, "Draws a recording as the ear hears it: a cochleagram.",
                           {{"--sound", &sound, "A file that libsndfile reads, such as WAV"},
                            {"--channels", &channels, "Filters in the bank"},
                            {"--picture", &picture, "A .png or .svg file"}});

  SndfileHandle file(sound);
  if (file.error() != 0) throw std::runtime_error("cannot read " + sound + ": " + file.strError());
  std::vector<double> samples(file.frames() * file.channels());
  samples.resize(file.readf(samples.data(), file.frames()) * file.channels());
  if (samples.empty()) throw std::runtime_error(sound + " holds no sound");
  const auto signal = kl::mean(kl::reshape(kl::tensor(samples), {-1, file.channels()}), 1);
  const double rate = file.samplerate();

  // From 50 Hz to 8 kHz, or as high as the sample rate allows.
  const double low = 1.84, high = std::min(33.3, 21.4 * std::log10(1 + 0.00437 * 0.45 * rate));
  const auto frequencies = example::hertz_at(kl::linspace<double>(low, high, channels));
  const std::int64_t hop = std::max<std::int64_t>(1, signal.size() / 700);
  const auto power = example::decibels(example::envelopes(signal, frequencies, rate), hop);

  const std::int64_t frames = power.shape()[1];
  const std::vector<double> pixels = power.to_vector();
  std::cout << channels << " channels, " << signal.size() << " samples at " << rate << " Hz\n";
  example::save_image(picture, pixels, frames, {0, double(frames * hop) / rate, low, high},
                      {"Cochleagram", "seconds", "ERB number (10 is 440 Hz, 30 is 5.5 kHz)"});
} catch (const std::exception& error) {
  return example::report(error);
}
