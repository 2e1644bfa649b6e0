#pragma once

#include <complex>
#include <cstdint>

// The arithmetic of Fourier transforms that the front end, the compiler and the interpreter share.

namespace kiln::detail::ir {

/// The most elements of an `op::Twiddles`. A larger table would be slow to make and costly to keep.
inline constexpr std::int64_t most_twiddles = 1 << 16;

/// exp(-2 pi i k / n) for any k >= 0, within a rounding error, and exactly on the axes.
std::complex<double> root_of_unity(std::int64_t k, std::int64_t n);

/// The first length from `least` on that is quick to transform: a multiple of 32 whose other
/// factors are 2, 3 and 5, or a smaller power of two.
std::int64_t fast_length(std::int64_t least);

}  // namespace kiln::detail::ir
