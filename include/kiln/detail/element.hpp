#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "kiln/detail/dtype.hpp"
#include "kiln/float16.hpp"

// C++ types and their `DType`s. Type rules are written on `DType`s, as constexpr functions, so that
// the templates and the library share them.

namespace kiln {
namespace detail {

template <class T>
inline constexpr bool is_std_complex = false;
template <class T>
inline constexpr bool is_std_complex<std::complex<T>> = true;

/// A C++ number. It may be an operand beside a tensor.
template <class S, class T = std::remove_cvref_t<S>>
concept Scalar = (std::is_arithmetic_v<T> && (std::is_floating_point_v<T> || sizeof(T) <= 8)) ||
                 is_std_complex<T> || std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

constexpr DType integer_type(bool is_signed, std::size_t bytes) {
  const auto first = static_cast<int>(is_signed ? DType::i8 : DType::u8);
  return static_cast<DType>(first + std::countr_zero(bytes));
}

template <class T>
consteval DType find_dtype() {
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_integral_v<T>) return integer_type(std::is_signed_v<T>, sizeof(T));
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  if (is_std_complex<T>) return sizeof(T) == 8 ? DType::c64 : DType::c128;
  return std::is_same_v<T, float16> ? DType::f16 : DType::bf16;
}

/// The `DType` of a C++ number: `long long` counts as `int64_t`, `long double` as `double`.
template <Scalar T>
inline constexpr DType dtype_of = find_dtype<std::remove_cvref_t<T>>();

/// The C++ type of a `DType`.
template <DType dtype>
using element_t = std::tuple_element_t<
    static_cast<std::size_t>(dtype),
    std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, float16, bfloat16, float, double,
               std::complex<float>, std::complex<double>>>;

}  // namespace detail

/// A type that a tensor may hold: `bool`, a fixed-width integer, a float or a complex number.
template <class T>
concept Element = detail::Scalar<T> && std::is_same_v<T, detail::element_t<detail::dtype_of<T>>>;

}  // namespace kiln
