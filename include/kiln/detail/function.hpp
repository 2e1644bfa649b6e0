#pragma once

#include <cstdint>
#include <initializer_list>

#include "kiln/detail/promotion.hpp"

// The element-wise functions and their type rules: X(name, what it takes, what it gives).

// clang-format off
/// Those that are the scalar operation of the same name.
#define KILN_PRIMITIVE_FUNCTIONS(X) \
  X(sqrt,     inexact,  same)       \
  X(rsqrt,    inexact,  same)       \
  X(cbrt,     floating, same)       \
  X(fma,      floating, same)       \
  X(exp,      inexact,  same)       \
  X(exp2,     inexact,  same)       \
  X(exp10,    inexact,  same)       \
  X(expm1,    inexact,  same)       \
  X(log,      inexact,  same)       \
  X(log2,     inexact,  same)       \
  X(log10,    inexact,  same)       \
  X(log1p,    inexact,  same)       \
  X(sin,      inexact,  same)       \
  X(cos,      inexact,  same)       \
  X(tan,      inexact,  same)       \
  X(asin,     inexact,  same)       \
  X(acos,     inexact,  same)       \
  X(atan,     inexact,  same)       \
  X(sinh,     inexact,  same)       \
  X(cosh,     inexact,  same)       \
  X(tanh,     inexact,  same)       \
  X(asinh,    inexact,  same)       \
  X(acosh,    inexact,  same)       \
  X(atanh,    inexact,  same)       \
  X(sinpi,    floating, same)       \
  X(cospi,    floating, same)       \
  X(tanpi,    floating, same)       \
  X(atan2,    floating, same)       \
  X(hypot,    floating, same)       \
  X(erf,      floating, same)       \
  X(erfc,     floating, same)       \
  X(tgamma,   floating, same)       \
  X(lgamma,   floating, same)       \
  X(copysign, floating, same)       \
  X(popcount, integer,  same)

/// Those that lib/api/elementwise.cpp builds.
#define KILN_COMPOSITE_FUNCTIONS(X)    \
  X(astype,        any,      same)     \
  X(bitcast,       any,      same)     \
  X(positive,      any,      same)     \
  X(negative,      number,   same)     \
  X(add,           any,      same)     \
  X(subtract,      number,   same)     \
  X(multiply,      any,      same)     \
  X(divide,        number,   same)     \
  X(fmod,          real,     same)     \
  X(invert,        bits,     same)     \
  X(bitwise_and,   bits,     same)     \
  X(bitwise_or,    bits,     same)     \
  X(bitwise_xor,   bits,     same)     \
  X(left_shift,    integer,  same)     \
  X(right_shift,   integer,  same)     \
  X(logical_not,   truth,    same)     \
  X(logical_and,   truth,    same)     \
  X(logical_or,    truth,    same)     \
  X(equal,         any,      ordering) \
  X(not_equal,     any,      ordering) \
  X(less,          ordered,  ordering) \
  X(less_equal,    ordered,  ordering) \
  X(greater,       ordered,  ordering) \
  X(greater_equal, ordered,  ordering) \
  X(where,         any,      same)     \
  X(minimum,       ordered,  same)     \
  X(maximum,       ordered,  same)     \
  X(clip,          ordered,  same)     \
  X(abs,           any,      part)     \
  X(sign,          number,   same)     \
  X(square,        any,      same)     \
  X(pow,           number,   same)     \
  X(logaddexp,     floating, same)     \
  X(atan2pi,       floating, same)     \
  X(floor,         ordered,  same)     \
  X(ceil,          ordered,  same)     \
  X(trunc,         ordered,  same)     \
  X(round,         any,      same)     \
  X(floor_divide,  real,     same)     \
  X(remainder,     real,     same)     \
  X(nextafter,     floating, same)     \
  X(ldexp,         floating, same)     \
  X(isnan,         any,      boolean)  \
  X(isinf,         any,      boolean)  \
  X(isfinite,      any,      boolean)  \
  X(signbit,       ordered,  boolean)  \
  X(complex,       floating, complex)  \
  X(real,          any,      part)     \
  X(imag,          any,      part)     \
  X(conj,          any,      same)     \
  X(angle,         inexact,  part)
// clang-format on

#define KILN_FUNCTIONS(X) KILN_PRIMITIVE_FUNCTIONS(X) KILN_COMPOSITE_FUNCTIONS(X)

namespace kiln::detail {

enum class Function : std::uint8_t {
#define KILN_ENUMERATOR(name, takes, gives) name,
  KILN_FUNCTIONS(KILN_ENUMERATOR)
#undef KILN_ENUMERATOR
};

enum class Takes : std::uint8_t {
  any,
  ordered,   ///< all but complex
  number,    ///< all but bool
  real,      ///< integers and floats
  bits,      ///< bool and integers
  integer,   ///< integers alone
  floating,  ///< floats; bool and integers become `double`
  inexact,   ///< likewise, and complex
  truth,     ///< anything, as a bool
};

/// `ordering` is the bool of a comparison; `part` is the type of a complex number's parts.
enum class Gives : std::uint8_t { same, boolean, ordering, part, complex };

struct FunctionRule {
  Takes takes;
  Gives gives;
};

inline constexpr FunctionRule function_rules[] = {
#define KILN_RULE(name, takes, gives) {Takes::takes, Gives::gives},
    KILN_FUNCTIONS(KILN_RULE)
#undef KILN_RULE
};

constexpr FunctionRule rule_of(Function function) {
  return function_rules[static_cast<int>(function)];
}

/// The type to which a function converts its operands, and the type that it gives.
struct Signature {
  DType operands, result;
};

constexpr Signature signature(Function function, std::initializer_list<OperandType> operands) {
  // The condition of `where` and the exponent of `ldexp` have types of their own.
  DType type = promote(operands.begin() + (function == Function::where ? 1 : 0),
                       operands.end() - (function == Function::ldexp ? 1 : 0));
  const auto [takes, gives] = rule_of(function);
  if (takes == Takes::floating || takes == Takes::inexact) type = inexact_type(type);
  if (takes == Takes::truth) type = DType::boolean;
  switch (gives) {
    case Gives::same: return {type, type};
    case Gives::part: return {type, real_type(type)};
    case Gives::complex: return {real_type(complex_type(type)), complex_type(type)};
    default: return {type, DType::boolean};
  }
}

/// Stops the build, in one line, if a function does not take the type. Otherwise gives the type.
template <Takes takes, DType type>
consteval DType accepted() {
  constexpr bool ordered =
      takes == Takes::ordered || takes == Takes::real || takes == Takes::floating;
  constexpr bool number = takes == Takes::number || takes == Takes::real || takes == Takes::integer;
  static_assert(!ordered || !is_complex(type),
                "this operation does not take complex numbers: use kl::real or kl::abs");
  static_assert(!number || type != DType::boolean,
                "this operation does not take bool: use a logical operator, or kl::astype");
  static_assert((takes != Takes::bits && takes != Takes::integer) || kind_of(type) < 2,
                "this operation takes integers with a common integer type: use kl::astype");
  return type;
}

}  // namespace kiln::detail
