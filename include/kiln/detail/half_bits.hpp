#pragma once

#include <bit>
#include <cstdint>

#include "kiln/detail/rounding.hpp"

// Conversions between float and the bits of the 16-bit floats, rounding to nearest, ties to even.

namespace kiln::detail {

constexpr float bf16_to_float(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

constexpr std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7fffffffU) > 0x7f800000U) return static_cast<std::uint16_t>((bits >> 16) | 0x40U);
  return static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

constexpr float f16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t size = bits & 0x7fffU;
  if (size >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | (size << 13));
  if (size >= 0x0400U) return std::bit_cast<float>(sign | ((size << 13) + 0x38000000U));
  const float subnormal = static_cast<float>(size) * 0x1p-24F;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(subnormal));
}

constexpr std::uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7fffffffU;
  std::uint32_t result = 0;
  if (size > 0x7f800000U) {
    result = 0x7e00U;
  } else if (size >= 0x477ff000U) {  // 65520, halfway from the largest f16 to the next binade
    result = 0x7c00U;
  } else if (size >= 0x38800000U) {
    result = (size - 0x38000000U + 0xfffU + ((size >> 13) & 1U)) >> 13;
  } else if (size > 0x33000000U) {  // 2^-25, halfway from zero to the least subnormal
    const std::uint32_t significand = (size & 0x7fffffU) | 0x800000U;
    const int dropped = 126 - static_cast<int>(size >> 23);
    result = static_cast<std::uint32_t>(shift_to_nearest(significand, dropped));
  }
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | result);
}

}  // namespace kiln::detail
