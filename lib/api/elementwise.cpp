#include "api/elementwise.hpp"

#include <array>

#include "api/composites.hpp"

namespace kiln::detail::ops {
namespace {

using Operands = std::array<Handle, 3>;

Handle rounded(Op operation, const Handle& x) {
  if (kind_of(dtype(x)) < 2) return x;
  return on_parts(x, [&](const Handle& part) { return map(operation, part); });
}

/// Any other function, whose operands have all been converted to `types.operands`.
Handle build(Function function, Signature types, Operands& operands) {
  auto& [a, b, c] = operands;
  const bool is_bool = types.operands == DType::boolean;
  switch (function) {
    case Function::astype:
    case Function::positive: return std::move(a);
    case Function::bitcast: return bitcast(std::move(a), types.result);
    case Function::equal: return map(Op::eq, std::move(a), std::move(b));
    case Function::not_equal: return map(Op::ne, std::move(a), std::move(b));
    case Function::less: return std::move(a) < std::move(b);
    case Function::less_equal: return std::move(a) <= std::move(b);
    case Function::greater: return std::move(b) < std::move(a);
    case Function::greater_equal: return std::move(b) <= std::move(a);
    case Function::where: return select(std::move(a), std::move(b), std::move(c));
    case Function::clip: return map(Op::min, map(Op::max, a, b), c);
    case Function::abs: return is_bool ? a : map(Op::abs, std::move(a));
    case Function::sign: return sign(a);
    case Function::square: return is_bool ? a : a * a;
    case Function::pow: return map(Op::pow, std::move(a), std::move(b));
    case Function::logaddexp: return logaddexp(a, b);
    case Function::atan2pi: return atan2pi(a, b);
    case Function::floor: return rounded(Op::floor, a);
    case Function::ceil: return rounded(Op::ceil, a);
    case Function::trunc: return rounded(Op::trunc, a);
    case Function::round: return rounded(Op::round, a);
    case Function::floor_divide: return floor_divide(a, b);
    case Function::remainder: return remainder(a, b);
    case Function::nextafter: return nextafter(a, b);
    case Function::ldexp: return ldexp(a, b);
    case Function::isnan: return isnan(a);
    case Function::isinf: return isinf(a);
    case Function::isfinite: return isfinite(a);
    case Function::signbit: return signbit(a);
    case Function::real: return is_complex(types.operands) ? map(Op::real, a) : a;
    case Function::imag: return imag(a);
    case Function::conj: return conj(a);
    case Function::angle: return angle(a);
    default: fail("no element-wise function has the number {}", static_cast<int>(function));
  }
}

/// What a comparison gives where its first operand is known to be the less, or else the greater.
bool outcome(Function function, bool is_less) {
  if (function == Function::equal || function == Function::not_equal) {
    return function == Function::not_equal;
  }
  return is_less == (function == Function::less || function == Function::less_equal);
}

/// A comparison of two integers that no one type holds. Null for any other.
Handle compare_exactly(Function function, DType type, Term& a, Term& b) {
  for (const auto [mine, other] : {std::array{&a, &b}, std::array{&b, &a}}) {
    const bool first = mine == &a;
    if (!mine->value && !fits(mine->number, type)) {
      const bool holds = outcome(function, (wide(mine->number) < 0) == first);
      return map(holds ? Op::eq : Op::ne, other->value, other->value);
    }
    if (type == DType::f64 && mine->value && other->value && is_signed(dtype(mine->value)) &&
        dtype(other->value) == DType::u64) {
      const Handle negative = mine->value < 0;
      Operands both{take(a, DType::u64), take(b, DType::u64)};
      return select(negative, outcome(function, first),
                    build(function, {DType::u64, DType::boolean}, both));
    }
  }
  return {};
}

/// The type to which operand number `position` is converted.
DType type_taken(Function function, DType type, std::size_t position, const Term& term) {
  if (function == Function::where && position == 0) return DType::boolean;
  return function == Function::ldexp && position == 1 ? operand_type_of(term).dtype : type;
}

}  // namespace

std::string_view name_of(Function function) {
  switch (function) {
    case Function::add: return "add (+)";
    case Function::subtract: return "subtract (-)";
    case Function::multiply: return "multiply (*)";
    case Function::divide: return "divide (/)";
    case Function::fmod: return "fmod (%)";
    default: break;
  }
  static constexpr std::array names{
#define KILN_NAME(name, takes, gives) #name,
      KILN_FUNCTIONS(KILN_NAME)
#undef KILN_NAME
  };
  return names[static_cast<std::size_t>(function)];
}

void check_scalar(Function function, DType type, std::size_t position, const Number& number) {
  if (!is_integer(type) || rule_of(function).gives == Gives::ordering) return;
  if (function == Function::where && position == 0) return;
  if (function == Function::pow && position == 1 && number.real < 0) {
    fail<ValueError>("pow: integers have no negative power such as {}: use kl::astype<double>",
                     to_text(number));
  }
  require_fit(name_of(function), number, type);
}

Handle apply_composite(Function function, Signature types, std::span<Term* const> operands) {
  if (function == Function::pow && !operands[1]->value) {
    return power(take(*operands[0], types.operands), operands[1]->number);
  }
  if (rule_of(function).gives == Gives::ordering) {
    if (Handle exact = compare_exactly(function, types.operands, *operands[0], *operands[1])) {
      return exact;
    }
  }
  Operands converted;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    converted[i] = take(*operands[i], type_taken(function, types.operands, i, *operands[i]));
  }
  return build(function, types, converted);
}

Handle apply(Function function, Term a, Term b) {
  const Signature types = signature(function, {operand_type_of(a), operand_type_of(b)});
  if (const std::optional<Op> op = primitive_for(function, types.operands))
    return apply({*op}, types, /*alike=*/false, a, b);
  return apply_composite(function, types, std::array{&a, &b});
}

}  // namespace kiln::detail::ops
