#pragma once

#include <cstdint>

#include "kiln/detail/dtype.hpp"

namespace kiln::detail::ir {

/// One value of a real type, as its bits in memory, zero-extended. A complex value is a `complex`
/// operation on two literals.
struct Literal {
  DType dtype = DType::f32;
  std::uint64_t bits = 0;

  /// `value` in any real type: wrapped to an integer, rounded to a float, `!= 0` for a bool.
  static Literal integer(DType dtype, std::int64_t value);
  /// `value` rounded to a float type.
  static Literal floating(DType dtype, double value);
  /// The least and greatest values of a type: the infinities for floats.
  static Literal lowest(DType dtype);
  static Literal highest(DType dtype);

  /// The value of a bool or an integer, sign-extended if its type is signed.
  [[nodiscard]] std::int64_t as_integer() const;
  /// The value of any real type.
  [[nodiscard]] double as_double() const;

  bool operator==(const Literal&) const = default;
};

}  // namespace kiln::detail::ir
