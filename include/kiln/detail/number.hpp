#pragma once

#include <cstdint>
#include <type_traits>

#include "kiln/detail/element.hpp"
#include "kiln/detail/rounding.hpp"

namespace kiln::detail {

/// A C++ number of any type, kept exactly until the type that it must take is known.
struct Number {
  constexpr Number() = default;
  template <Scalar S>
  constexpr Number(S value) : dtype(dtype_of<S>) {
    if constexpr (std::is_integral_v<S>) {
      integer = static_cast<std::int64_t>(value);
    }
    if constexpr (is_std_complex<S>) {
      real = to_double(value.real());
      imag = to_double(value.imag());
    } else {
      real = to_double(value);
    }
  }

  [[nodiscard]] constexpr bool is_integral() const { return dtype < DType::f16; }

  DType dtype = DType::i32;
  std::int64_t integer = 0;  ///< of a bool or an integer; a `uint64_t` wraps
  double real = 0, imag = 0;
};

}  // namespace kiln::detail
