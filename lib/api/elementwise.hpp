#pragma once

#include <span>
#include <string_view>

#include <array>
#include <concepts>
#include <optional>
#include "api/arithmetic.hpp"

namespace kiln::detail::ops {

/// The function's name in errors: `add (+)`, `hypot`.
std::string_view name_of(Function function);

/// Throws `ValueError` if the function cannot take this scalar as operand number `position`.
void check_scalar(Function function, DType type, std::size_t position, const Number& number);

/// The operand as a value of that type, for which it is moved from.
[[gnu::always_inline]] inline Handle take(Term& term, DType type) {
  if (!term.value) return scalar(term.number, type);
  return dtype(term.value) == type ? std::move(term.value) : cast(std::move(term.value), type);
}

/// The scalar operation that a function is, if it is just one.
[[gnu::always_inline]] constexpr std::optional<Op> primitive_for(Function function,
                                                                 DType operands) {
  const bool is_bool = operands == DType::boolean;
  switch (function) {
#define KILN_CASE(name, takes, gives) \
  case Function::name: return Op::name;
    KILN_PRIMITIVE_FUNCTIONS(KILN_CASE)
#undef KILN_CASE
    case Function::negative: return Op::neg;
    case Function::add: return is_bool ? Op::bit_or : Op::add;
    case Function::subtract: return Op::sub;
    case Function::multiply: return is_bool ? Op::bit_and : Op::mul;
    case Function::divide: return Op::div;
    case Function::fmod: return Op::rem;
    case Function::invert:
    case Function::logical_not: return Op::bit_not;
    case Function::bitwise_and:
    case Function::logical_and: return Op::bit_and;
    case Function::bitwise_or:
    case Function::logical_or: return Op::bit_or;
    case Function::bitwise_xor: return Op::bit_xor;
    case Function::left_shift: return Op::shl;
    case Function::right_shift: return Op::shr;
    case Function::minimum: return Op::min;
    case Function::maximum: return Op::max;
    case Function::complex: return Op::complex;
    default: return std::nullopt;
  }
}

/// Records any other function on operands that have been checked, and moves from them.
Handle apply_composite(Function function, Signature types, std::span<Term* const> operands);

/// The same for a scalar operation. `alike` is as for `record_map`.
template <std::same_as<Term>... Terms>
[[gnu::always_inline]] inline Handle apply(op::Map map, Signature types, bool alike,
                                           Terms&... operands) {
  std::array values{take(operands, types.operands)...};
  return record_map(map, types.result, std::span(values), alike);
}

/// Records any function of two operands, which it promotes as the public function does.
Handle apply(Function function, Term a, Term b);

}  // namespace kiln::detail::ops
