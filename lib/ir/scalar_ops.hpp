#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kiln/detail/dtype.hpp"

// The one table of scalar operations: X(name, operands, element types taken, cost in additions).
//
// Operands and result have one type, except: `cast` and `bitcast` give the node's type; `select`
// takes a bool first; comparisons give bool; `ldexp` takes an i32 exponent; `complex` takes two
// parts; `real`, `imag` and a complex `abs` give a part.
//
// Every operation is total. Integers wrap; `div` and `rem` truncate, give 0 for a zero divisor, and
// MIN / -1 is MIN; a float `rem` is C's fmod. A shift by a negative count, or by the width or more,
// shifts every bit out. `mul_hi` is the upper half of the full product. `popcount` counts the bits
// of the two's complement. An integer `pow` with a negative exponent is the truncated reciprocal.
// `min` and `max` give NaN if either operand is, and either zero for a pair of zeros. `round` ties
// to even. A cast from float to integer saturates, with NaN as 0; a cast to bool is `!= 0`.
// 16-bit floats are computed in f32 and rounded after each operation, casts included.
// clang-format off
#define KILN_SCALAR_OPS(X)             \
  X(cast,      1, any,       1)        \
  X(bitcast,   1, any,       0)        \
  X(select,    3, any,       1)        \
  X(neg,       1, number,    1)        \
  X(abs,       1, number,    1)        \
  X(add,       2, number,    1)        \
  X(sub,       2, number,    1)        \
  X(mul,       2, number,    1)        \
  X(div,       2, number,    8)        \
  X(rem,       2, real,      30)       \
  X(fma,       3, floating,  1)        \
  X(mul_hi,    2, unsigned_, 3)        \
  X(min,       2, ordered,   2)        \
  X(max,       2, ordered,   2)        \
  X(bit_not,   1, bits,      1)        \
  X(bit_and,   2, bits,      1)        \
  X(bit_or,    2, bits,      1)        \
  X(bit_xor,   2, bits,      1)        \
  X(shl,       2, integer,   1)        \
  X(shr,       2, integer,   1)        \
  X(popcount,  1, integer,   2)        \
  X(eq,        2, any,       1)        \
  X(ne,        2, any,       1)        \
  X(lt,        2, ordered,   1)        \
  X(le,        2, ordered,   1)        \
  X(sqrt,      1, inexact,   8)        \
  X(rsqrt,     1, inexact,   6)        \
  X(cbrt,      1, floating,  30)       \
  X(pow,       2, number,    60)       \
  X(exp,       1, inexact,   12)       \
  X(exp2,      1, inexact,   12)       \
  X(exp10,     1, inexact,   14)       \
  X(expm1,     1, inexact,   20)       \
  X(log,       1, inexact,   20)       \
  X(log2,      1, inexact,   20)       \
  X(log10,     1, inexact,   20)       \
  X(log1p,     1, inexact,   25)       \
  X(sin,       1, inexact,   25)       \
  X(cos,       1, inexact,   25)       \
  X(tan,       1, inexact,   35)       \
  X(asin,      1, inexact,   30)       \
  X(acos,      1, inexact,   30)       \
  X(atan,      1, inexact,   30)       \
  X(sinh,      1, inexact,   30)       \
  X(cosh,      1, inexact,   30)       \
  X(tanh,      1, inexact,   25)       \
  X(asinh,     1, inexact,   45)       \
  X(acosh,     1, inexact,   45)       \
  X(atanh,     1, inexact,   40)       \
  X(sinpi,     1, floating,  20)       \
  X(cospi,     1, floating,  20)       \
  X(tanpi,     1, floating,  40)       \
  X(atan2,     2, floating,  45)       \
  X(hypot,     2, floating,  20)       \
  X(erf,       1, floating,  25)       \
  X(erfc,      1, floating,  40)       \
  X(tgamma,    1, floating,  150)      \
  X(lgamma,    1, floating,  150)      \
  X(floor,     1, floating,  1)        \
  X(ceil,      1, floating,  1)        \
  X(trunc,     1, floating,  1)        \
  X(round,     1, floating,  1)        \
  X(copysign,  2, floating,  1)        \
  X(nextafter, 2, floating,  10)       \
  X(ldexp,     2, floating,  10)       \
  X(complex,   2, floating,  0)        \
  X(real,      1, complex,   0)        \
  X(imag,      1, complex,   0)
// clang-format on

namespace kiln::detail {

/// An operation on single elements, shared by the graph IR and the kernel IR.
enum class ScalarOp : std::uint8_t {
#define KILN_ENUMERATOR(name, arity, domain, cost) name,
  KILN_SCALAR_OPS(KILN_ENUMERATOR)
#undef KILN_ENUMERATOR
};

}  // namespace kiln::detail

namespace kiln::detail::ir {

/// The element types that a scalar operation takes.
enum class Domain : std::uint8_t {
  any,
  ordered,  ///< all but complex
  number,   ///< all but bool
  real,     ///< integers and floats
  bits,     ///< bool and integers
  integer,
  unsigned_,
  floating,
  inexact,  ///< floats and complex
  complex,
};

/// One row of the table above.
struct ScalarOpInfo {
  ScalarOp op;
  std::string_view name;
  int arity;
  Domain domain;
  int cost;
};

std::span<const ScalarOpInfo> scalar_ops();
const ScalarOpInfo& info(ScalarOp op);
bool accepts(Domain domain, DType dtype);

constexpr bool is_comparison(ScalarOp op) { return op >= ScalarOp::eq && op <= ScalarOp::le; }

}  // namespace kiln::detail::ir
