#pragma once

#include <string>
#include <string_view>

#include <limits>
#include "api/record.hpp"
#include "kiln/detail/promotion.hpp"
#include "kiln/detail/term.hpp"

// From C++ numbers to nodes of rank 0.

namespace kiln::detail::ops {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Holds every value of every integer type.
__extension__ using Wide = __int128;

/// The value of a bool or an integer.
inline Wide wide(const Number& number) {
  if (number.dtype == DType::u64) return static_cast<std::uint64_t>(number.integer);
  return number.integer;
}

/// The range of bool or an integer type.
Wide least(DType type);
Wide greatest(DType type);

std::string to_text(const Number& number);

/// Whether it is anything but an integer outside the range of an integer type.
bool fits(const Number& number, DType type);

/// Throws `ValueError` unless the number fits, and is real if the type is.
void require_fit(std::string_view name, const Number& number, DType type);

/// The number converted as `astype` would, to a real type.
ir::Literal literal(const Number& number, DType type);

/// An argument of the kernel, so that a new value compiles nothing. For what users give.
Handle scalar(const Number& number, DType type);

/// A number that is compiled into the kernel. For those that a formula fixes.
Handle constant(const Number& number, DType type);

inline OperandType operand_type_of(const Term& term) {
  return term.value ? OperandType{dtype(term.value)} : OperandType{term.number.dtype, true};
}

}  // namespace kiln::detail::ops
