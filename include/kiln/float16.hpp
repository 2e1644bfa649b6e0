#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kiln/detail/dtype.hpp"
#include "kiln/detail/half_bits.hpp"

namespace kiln {
namespace detail {

/// A 16-bit float on the host. It converts to and from `float`, in which its arithmetic is done.
template <DType format>
class Half {
 public:
  /// Zero.
  constexpr Half() = default;
  /// The nearest value, ties to even.
  template <class N>
    requires std::is_arithmetic_v<N>
  constexpr Half(N value) {
    const float odd = round_to_odd(to_double(value));
    bits_ = ieee ? float_to_f16(odd) : float_to_bf16(odd);
  }
  /// The value with these bits.
  [[nodiscard]] static constexpr Half from_bits(std::uint16_t bits) {
    return std::bit_cast<Half>(bits);
  }

  /// The bits as they are in memory.
  [[nodiscard]] constexpr std::uint16_t bits() const { return bits_; }
  /// The exact value.
  constexpr operator float() const { return ieee ? f16_to_float(bits_) : bf16_to_float(bits_); }

 private:
  static constexpr bool ieee = format == DType::f16;
  std::uint16_t bits_ = 0;
};

}  // namespace detail

/// IEEE 754's binary16: 5 bits of exponent, 11 of precision.
using float16 = detail::Half<detail::DType::f16>;
/// The upper half of a `float`: 8 bits of exponent, 8 of precision.
using bfloat16 = detail::Half<detail::DType::bf16>;

}  // namespace kiln

/// The limits of `kiln::float16` and `kiln::bfloat16`.
template <kiln::detail::DType format>
class std::numeric_limits<kiln::detail::Half<format>> : public std::numeric_limits<float> {
  using Half = kiln::detail::Half<format>;
  static constexpr bool ieee = format == kiln::detail::DType::f16;

 public:
  static constexpr bool is_iec559 = ieee;
  static constexpr int digits = ieee ? 11 : 8;
  static constexpr int digits10 = ieee ? 3 : 2;
  static constexpr int max_digits10 = ieee ? 5 : 4;
  static constexpr int min_exponent = ieee ? -13 : -125;
  static constexpr int max_exponent = ieee ? 16 : 128;
  static constexpr int min_exponent10 = ieee ? -4 : -37;
  static constexpr int max_exponent10 = ieee ? 4 : 38;

  static constexpr Half min() noexcept { return Half::from_bits(ieee ? 0x0400 : 0x0080); }
  static constexpr Half max() noexcept { return Half::from_bits(ieee ? 0x7bff : 0x7f7f); }
  static constexpr Half lowest() noexcept { return -max(); }
  static constexpr Half epsilon() noexcept { return ieee ? 0x1p-10 : 0x1p-7; }
  static constexpr Half round_error() noexcept { return 0.5; }
  static constexpr Half infinity() noexcept { return Half::from_bits(ieee ? 0x7c00 : 0x7f80); }
  static constexpr Half quiet_NaN() noexcept { return Half::from_bits(ieee ? 0x7e00 : 0x7fc0); }
  static constexpr Half signaling_NaN() noexcept { return Half::from_bits(ieee ? 0x7d00 : 0x7fa0); }
  static constexpr Half denorm_min() noexcept { return Half::from_bits(1); }
};
