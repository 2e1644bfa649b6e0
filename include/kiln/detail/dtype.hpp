#pragma once

#include <cstdint>

namespace kiln::detail {

/// An element type at run time. `c64` and `c128` are pairs of `f32` and of `f64`.
enum class DType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128,
};

constexpr bool is_signed(DType t) { return t >= DType::i8 && t <= DType::i64; }
constexpr bool is_unsigned(DType t) { return t >= DType::u8 && t <= DType::u64; }
constexpr bool is_integer(DType t) { return is_signed(t) || is_unsigned(t); }
constexpr bool is_half(DType t) { return t == DType::f16 || t == DType::bf16; }
constexpr bool is_float(DType t) { return t >= DType::f16 && t <= DType::f64; }
constexpr bool is_complex(DType t) { return t >= DType::c64; }

/// Bytes in memory. A `bool` is one byte that holds 0 or 1.
constexpr int size_of(DType t) {
  using enum DType;
  switch (t) {
    case boolean:
    case i8:
    case u8: return 1;
    case i16:
    case u16:
    case f16:
    case bf16: return 2;
    case i32:
    case u32:
    case f32: return 4;
    case i64:
    case u64:
    case f64:
    case c64: return 8;
    case c128: return 16;
  }
  return 0;
}

/// The type of a complex number's parts; any other type itself.
constexpr DType real_type(DType t) {
  if (!is_complex(t)) return t;
  return t == DType::c64 ? DType::f32 : DType::f64;
}

}  // namespace kiln::detail
