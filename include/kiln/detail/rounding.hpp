#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

// Conversions that are compiled into the user's program, whose rounding mode, flushing of
// subnormals and traps must not reach them. They round in integers, and any floating-point
// operation in them is exact and on normal numbers.

namespace kiln::detail {

/// `value / 2^places` to the nearest integer, ties to even, for 1 to 63 places.
constexpr std::uint64_t shift_to_nearest(std::uint64_t value, int places) {
  const std::uint64_t kept = value >> places;
  const std::uint64_t rest = value - (kept << places);
  return kept + (rest + (kept & 1U) > std::uint64_t{1} << (places - 1) ? 1 : 0);
}

/// What `static_cast<double>` gives in the default environment.
template <class N>
constexpr double to_double(N value) {
  if constexpr (std::is_integral_v<N> && sizeof(N) == 8) {
    const bool negative = value < N{};
    const auto bits = static_cast<std::uint64_t>(value);
    const std::uint64_t size = negative ? 0 - bits : bits;
    const int places = static_cast<int>(std::bit_width(size >> 53));
    const auto kept = static_cast<std::int64_t>(places > 0 ? shift_to_nearest(size, places) : size);
    return static_cast<double>(negative ? -kept : kept) * (1 << places);
  } else if constexpr (std::is_arithmetic_v<N> && !std::is_same_v<N, float>) {
    return static_cast<double>(value);
  } else {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint64_t sign = std::uint64_t{bits >> 31} << 63;
    const std::uint64_t size = bits & 0x7fffffffU;
    if (size < 0x800000U) {
      const double subnormal = static_cast<std::int32_t>(size) * 0x1p-149;
      return std::bit_cast<double>(sign | std::bit_cast<std::uint64_t>(subnormal));
    }
    const std::uint64_t rebias = size < 0x7f800000U ? 1023 - 127 : 2047 - 255;
    return std::bit_cast<double>(sign | ((size << 29) + (rebias << 52)));
  }
}

/// The float beside `value` whose last bit is set, unless one equals it. Rounding that to 16 bits
/// gives what rounding `value` would, where the nearest float might land on a tie.
constexpr float round_to_odd(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ffU) - 1023;
  const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
  std::uint64_t size = 0;
  if (exponent == 1024) {
    size = 0x7f800000U | (fraction != 0 ? 0x400000U | (fraction >> 29) : 0);
  } else if (exponent > 127) {
    size = 0x7f7fffffU;
  } else if (exponent < -149) {
    size = bits << 1 != 0 ? 1 : 0;
  } else {
    const std::uint64_t significand = fraction | (std::uint64_t{1} << 52);
    const int binade = exponent < -126 ? -126 : exponent;
    const int places = 29 + binade - exponent;
    size = (static_cast<std::uint64_t>(binade + 126) << 23) + (significand >> places);
    size |= significand << (64 - places) != 0 ? 1 : 0;
  }
  return std::bit_cast<float>(static_cast<std::uint32_t>((bits >> 63 << 31) | size));
}

}  // namespace kiln::detail
