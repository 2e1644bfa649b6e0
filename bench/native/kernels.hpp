#pragma once

#include <array>
#include <cstdint>

// The element-wise workloads of workloads.py as a C++ programmer would write them without Kiln.

namespace bench::native {

/// One row of each input and output.
struct Rows {
  std::array<const float*, 4> in{};
  std::array<float*, 3> out{};
  std::int64_t length = 0;
};

inline constexpr std::int64_t longest_row = 4096;
inline constexpr float root_half = 0.70710678F;
inline constexpr float rate = 0.02F, volatility = 0.3F;
inline constexpr float drift = rate + (0.5F * volatility * volatility);

using Kernel = void (*)(const Rows&);

struct Kernels {
  Kernel triad, bias_gelu, black_scholes, adam, small;
};

/// Eigen's array expressions. Values that are used twice are kept in the cache, a row at a time.
extern const Kernels eigen;
/// One loop each, with the C library's vector maths.
extern const Kernels loops;

}  // namespace bench::native
