#pragma once

#include "api/arithmetic.hpp"

// The element-wise functions that are formulas of several scalar operations. Operands have one
// type, which the function's rule accepts.

namespace kiln::detail::ops {

Handle isnan(const Handle& x);
Handle isinf(const Handle& x);
Handle isfinite(const Handle& x);
Handle signbit(const Handle& x);
Handle sign(const Handle& x);
Handle floor_divide(const Handle& a, const Handle& b);
Handle remainder(const Handle& a, const Handle& b);
Handle logaddexp(const Handle& a, const Handle& b);
Handle atan2pi(const Handle& y, const Handle& x);
Handle nextafter(const Handle& from, const Handle& to);
/// The exponent has any real type.
Handle ldexp(const Handle& x, Handle exponent);
/// `x` to a C++ number's power. A small integer and ±0.5 become cheaper operations.
Handle power(const Handle& x, const Number& exponent);
/// The value at the fraction `t` of the way from `a` to `b`. It is exact at both ends, and an
/// infinite end holds everywhere but at the other.
Handle lerp(const Handle& a, const Handle& b, const Handle& t);

Handle imag(const Handle& x);
Handle conj(const Handle& x);
Handle angle(const Handle& x);

}  // namespace kiln::detail::ops
