// Fourier transforms, alone and with work on either side. They are those of transforms.py.

#include <complex>

#include "suites/support/measure.hpp"

namespace bench {

void run_programs() {
  using Complex = std::complex<float>;
  const auto plain = [](auto& in) { return std::vector{kl::fft::fft(in[0])}; };
  const std::int64_t rows = size(8192, 1024);
  measure<Complex>("fft_4096", {{rows, 4096}}, plain);
  measure<Complex>("fft_1000", {{4 * rows, 1000}}, plain);
  measure<Complex>("fft_prime", {{4 * rows, 1009}}, plain);
  measure<Complex>("fft_2d", {{size(4096, 2048), size(4096, 2048)}},
                   [](auto& in) { return std::vector{kl::fft::fft2(in[0])}; });
  measure<Complex>("fft_long", {1 << 24}, plain);

  const std::int64_t frames = 8 * rows;
  measure<float>("spectrogram", {(256 * frames) + 768, 1024}, [frames](auto& in) {
    const F windowed = kl::as_strided(in[0], {frames, 1024}, {256, 1}) * in[1];
    return std::vector{F(kl::abs(kl::fft::rfft(windowed)))};
  });
  measure<float>("fft_convolution", {{rows, 4096}, 4096}, [](auto& in) {
    return std::vector{kl::fft::irfft(kl::fft::rfft(in[0]) * kl::fft::rfft(in[1]))};
  });
}

}  // namespace bench
