#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "kiln/axes.hpp"
#include "kiln/detail/precise_types.hpp"

// Discrete Fourier transforms of any length. Integers are computed as `double`, and 16-bit floats
// as `float`.

namespace kiln {
namespace fft {

/// Where the factor of 1 / n goes.
enum class Norm : std::uint8_t {
  backward,  ///< on the inverse transform
  ortho,     ///< its square root on both
  forward,   ///< on the forward transform
};

/// The options of a transform along one axis.
struct Options {
  /// The length of the signal. The operand is cut, or padded with zeros, to fit it.
  std::optional<std::int64_t> n = std::nullopt;
  /// The axis that is transformed.
  std::int64_t axis = -1;
  /// The scaling.
  Norm norm = Norm::backward;
};

/// The options of a transform along several axes.
struct OptionsN {
  /// An `n` for each of the axes, or none.
  Shape shape = {};
  /// By default the last ones, as many as `shape` has; and without that all, or two for `fft2`.
  Axes axes = {};
  /// The scaling.
  Norm norm = Norm::backward;
};

}  // namespace fft

namespace detail {

/// Which side of a transform is real, and which way it goes.
enum class Transform : std::uint8_t { fft, ifft, rfft, irfft, hfft, ihfft };

template <class X>
using spectrum_t = element_t<complex_type(precise_type(dtype_in<X>))>;

template <class X>
using real_spectrum_t =
    element_t<complex_type(precise_type(accepted<Takes::ordered, dtype_in<X>>()))>;

namespace ops {

[[nodiscard]] KILN_API Handle fourier(const char* name, Transform transform, const Handle& x,
                                      const fft::Options& options);
/// `count` is the number of axes by default, or 0 for all.
[[nodiscard]] KILN_API Handle fourier(const char* name, Transform transform, const Handle& x,
                                      const fft::OptionsN& options, int count);
[[nodiscard]] KILN_API Handle frequencies(DType type, std::int64_t n, double spacing, bool half);
[[nodiscard]] KILN_API Handle fftshift(const Handle& x, const AxesOrAll& axes, bool inverse);

}  // namespace ops
}  // namespace detail

namespace fft {

#define KILN_TRANSFORM(name, Result)                                                          \
  template <TensorLike X>                                                                     \
  [[nodiscard]] auto name(const X& x, const Options& options = {}) {                          \
    return detail::wrap<detail::Result<X>>(                                                   \
        detail::ops::fourier(#name, detail::Transform::name, detail::handle_of(x), options)); \
  }
#define KILN_TRANSFORM_N(name, transform, count, Result)                             \
  template <TensorLike X>                                                            \
  [[nodiscard]] auto name(const X& x, const OptionsN& options = {}) {                \
    return detail::wrap<detail::Result<X>>(detail::ops::fourier(                     \
        #name, detail::Transform::transform, detail::handle_of(x), options, count)); \
  }

/// The spectrum: element k is the sum of `x[j] exp(-2 pi i j k / n)`.
KILN_TRANSFORM(fft, spectrum_t)
/// The inverse of `fft`.
KILN_TRANSFORM(ifft, spectrum_t)
/// The first n / 2 + 1 elements of a real signal's spectrum, which the others mirror.
KILN_TRANSFORM(rfft, real_spectrum_t)
/// The inverse of `rfft`. By default `n` is the even length that has so many frequencies.
KILN_TRANSFORM(irfft, precise_real_t)
/// The real spectrum of a Hermitian signal, from its first half. `n` is as for `irfft`.
KILN_TRANSFORM(hfft, precise_real_t)
/// The inverse of `hfft`.
KILN_TRANSFORM(ihfft, real_spectrum_t)

/// `fft` along several axes.
KILN_TRANSFORM_N(fftn, fft, 0, spectrum_t)
/// The inverse of `fftn`.
KILN_TRANSFORM_N(ifftn, ifft, 0, spectrum_t)
/// `rfft` along the last of the axes, and `fft` along the others.
KILN_TRANSFORM_N(rfftn, rfft, 0, real_spectrum_t)
/// The inverse of `rfftn`.
KILN_TRANSFORM_N(irfftn, irfft, 0, precise_real_t)
/// `fftn` over the last two axes.
KILN_TRANSFORM_N(fft2, fft, 2, spectrum_t)
/// `ifftn` over the last two axes.
KILN_TRANSFORM_N(ifft2, ifft, 2, spectrum_t)
/// `rfftn` over the last two axes.
KILN_TRANSFORM_N(rfft2, rfft, 2, real_spectrum_t)
/// `irfftn` over the last two axes.
KILN_TRANSFORM_N(irfft2, irfft, 2, precise_real_t)

#undef KILN_TRANSFORM
#undef KILN_TRANSFORM_N

/// The frequency of each element of `fft`, for `n` samples that are `d` apart.
template <std::floating_point T = double>
[[nodiscard]] Tensor<T> fftfreq(detail::Integer n, double d = 1) {
  return detail::wrap<T>(detail::ops::frequencies(detail::dtype_of<T>, n, d, /*half=*/false));
}

/// The same for `rfft`.
template <std::floating_point T = double>
[[nodiscard]] Tensor<T> rfftfreq(detail::Integer n, double d = 1) {
  return detail::wrap<T>(detail::ops::frequencies(detail::dtype_of<T>, n, d, /*half=*/true));
}

/// Rolls the frequency 0 to the middle of each of the axes.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> fftshift(const X& x, const detail::AxesOrAll& axes = all_axes) {
  return detail::wrap<value_t<X>>(detail::ops::fftshift(detail::handle_of(x), axes, false));
}

/// The inverse of `fftshift`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> ifftshift(const X& x, const detail::AxesOrAll& axes = all_axes) {
  return detail::wrap<value_t<X>>(detail::ops::fftshift(detail::handle_of(x), axes, true));
}

}  // namespace fft
}  // namespace kiln
