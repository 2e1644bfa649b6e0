#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "codegen/llvm/builder/value.hpp"

// Steps that several inline functions share.

namespace kiln::detail::codegen::cpu {

/// The one of two that goes with the precision of `x`.
template <class T = double>
T by_precision(Val x, std::type_identity_t<T> if_f32, std::type_identity_t<T> if_f64) {
  return x.element() == DType::f32 ? if_f32 : if_f64;
}

inline int fraction_bits(Val x) { return by_precision<int>(x, 23, 52); }
inline int exponent_bias(Val x) { return by_precision<int>(x, 127, 1023); }
inline Val bits_of(Val x) { return reinterpret(x, unsigned_type(x.element())); }

using Coefficients = std::span<const double>;

/// Horner's rule; the lowest power comes first.
Val polynomial(Val x, Coefficients coefficients);
inline Val polynomial(Val x, Coefficients if_f32, Coefficients if_f64) {
  return polynomial(x, by_precision<Coefficients>(x, if_f32, if_f64));
}

/// The whole number nearest to a product of moderate size.
struct Nearest {
  Val value;
  Val bits;  ///< an integer whose low bits are those of value + offset
};
Nearest nearest(Val x, double factor, int offset = 0);

/// What an AVX-512 intrinsic takes beside its vectors and its mask.
struct Avx512Form {
  std::optional<int> immediate;
  bool takes_rounding = true;
};
/// An AVX-512 instruction such as `mask.scalef`, on any number of lanes.
Val avx512(std::string_view name, const std::vector<Val>& operands, Avx512Form form = {});

}  // namespace kiln::detail::codegen::cpu
