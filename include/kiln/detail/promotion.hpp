#pragma once

#include <initializer_list>

#include "kiln/detail/element.hpp"

namespace kiln::detail {

/// 0 for bool, 1 for integers, 2 for floats, 3 for complex numbers.
constexpr int kind_of(DType t) {
  if (is_complex(t)) return 3;
  if (is_float(t)) return 2;
  return is_integer(t) ? 1 : 0;
}

/// The complex type whose parts hold a float type's values.
constexpr DType complex_type(DType t) {
  return real_type(t) == DType::f64 ? DType::c128 : DType::c64;
}

/// What a float function makes of a type.
constexpr DType inexact_type(DType t) { return kind_of(t) < 2 ? DType::f64 : t; }

/// The type of a sum or a product of many elements.
constexpr DType sum_type(DType t) {
  if (kind_of(t) >= 2) return t;
  return is_unsigned(t) ? DType::u64 : DType::i64;
}

/// The common type of two tensors: NumPy's, except that an integer with a float gives that float.
constexpr DType promote(DType a, DType b) {
  const DType low = a < b ? a : b;
  const DType high = a < b ? b : a;
  if (is_signed(low) && is_unsigned(high)) {
    if (size_of(low) > size_of(high)) return low;
    if (high == DType::u64) return DType::f64;
    return integer_type(true, 2 * static_cast<std::size_t>(size_of(high)));
  }
  if (low == DType::f16 && high == DType::bf16) return DType::f32;
  return low == DType::f64 && high == DType::c64 ? DType::c128 : high;
}

/// An operand as the type rules see it. A C++ scalar is weak.
struct OperandType {
  DType dtype;
  bool weak = false;
};

/// The common type of operands. Weak ones count only if they are of a higher kind than the rest.
constexpr DType promote(const OperandType* first, const OperandType* last) {
  DType tensors = DType::boolean;
  DType scalars = DType::boolean;
  for (; first != last; ++first) {
    DType& common = first->weak ? scalars : tensors;
    common = promote(common, first->dtype);
  }
  if (kind_of(scalars) <= kind_of(tensors)) return tensors;
  return is_float(tensors) ? complex_type(tensors) : scalars;
}

constexpr DType promote(std::initializer_list<OperandType> operands) {
  return promote(operands.begin(), operands.end());
}

}  // namespace kiln::detail
