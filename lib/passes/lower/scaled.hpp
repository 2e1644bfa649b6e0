#pragma once

#include "passes/lower/point.hpp"

// A product of many floats is regrouped to run in parallel, and a group of its factors may overflow
// or underflow although the whole does not: 0 * (1 * 2 * ... * 399) would be NaN. So partial
// products are kept *scaled*: as a significand between 1 and 2 in size, and an i32 exponent. Zeros,
// infinities and NaNs stand in the significand, where only a factor can have put them. Scaling by
// powers of two is exact, so a product that stays in range has the bits of the plain one.

namespace kiln::detail::passes {

/// An f32 or an f64 as a significand and an exponent.
Values to_scaled(kernel::Builder& b, Value x);

Values multiply_scaled(kernel::Builder& b, const Values& left, const Values& right);

/// Rounds once, to an infinity or a zero if the number is out of range.
Value from_scaled(kernel::Builder& b, const Values& scaled);

}  // namespace kiln::detail::passes
