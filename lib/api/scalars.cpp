#include "api/scalars.hpp"

#include <bit>
#include <cmath>
#include <optional>

#include "api/arithmetic.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::ops {
namespace {

Wide saturated(double value, DType type) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(least(type))) return least(type);
  if (value >= static_cast<double>(greatest(type))) return greatest(type);
  return static_cast<Wide>(value);
}

/// Whether no floating-point environment can change the conversion, or be changed by it. That holds
/// for most scalars, which then need not pay for setting one.
bool converts_exactly(const Number& number, DType type) {
  if (type == DType::f64 || (number.is_integral() && !is_float(type))) return true;
  const auto bits = std::bit_cast<std::uint64_t>(number.real);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ffU) - 1023;
  return type == DType::f32 &&
         (bits == 0 || (std::countr_zero(bits) >= 29 && std::abs(exponent) <= 126));
}

template <class Make>
Handle rank_zero(const Number& number, DType type, Make make) {
  const DType part = real_type(type);
  Handle first = make(literal(number, part));
  if (!is_complex(type)) return first;
  return map(Op::complex, std::move(first), make(literal(number.imag, part)));
}

}  // namespace

Wide least(DType type) { return is_signed(type) ? -greatest(type) - 1 : 0; }

Wide greatest(DType type) {
  if (type == DType::boolean) return 1;
  return (Wide{1} << (8 * size_of(type) - (is_signed(type) ? 1 : 0))) - 1;
}

std::string to_text(const Number& number) {
  if (number.is_integral()) return fmt::format("{}", wide(number));
  if (is_complex(number.dtype)) return fmt::format("({}{:+}j)", number.real, number.imag);
  return fmt::format("{}", number.real);
}

bool fits(const Number& number, DType type) {
  return !number.is_integral() || !is_integer(type) ||
         (wide(number) >= least(type) && wide(number) <= greatest(type));
}

void require_fit(std::string_view name, const Number& number, DType type) {
  if (!fits(number, type) || (is_complex(number.dtype) && !is_complex(type))) {
    fail<ValueError>("{}: the scalar {} does not fit {}", name, to_text(number), cpp_name(type));
  }
}

ir::Literal literal(const Number& number, DType type) {
  std::optional<runtime::DefaultFloats> floats;
  if (!converts_exactly(number, type)) floats.emplace();
  if (type == DType::boolean) {
    return ir::Literal::integer(type, number.real != 0 || number.imag != 0 ? 1 : 0);
  }
  if (is_integer(type)) {
    if (number.is_integral()) return ir::Literal::integer(type, number.integer);
    return ir::Literal::integer(type, static_cast<std::int64_t>(saturated(number.real, type)));
  }
  return ir::Literal::floating(type, is_half(type) ? round_to_odd(number.real) : number.real);
}

Handle scalar(const Number& number, DType type) {
  if (type == DType::f32 && converts_exactly(number, type))
    return runtime::record({type, std::bit_cast<std::uint32_t>(static_cast<float>(number.real))});
  return rank_zero(number, type, [](ir::Literal value) { return runtime::record(value); });
}

Handle constant(const Number& number, DType type) {
  return rank_zero(number, type, [](ir::Literal value) {
    return runtime::record(op::Constant{value}, {value.dtype, {}});
  });
}

Handle convert(const char* operation, Term term, DType type) {
  if (term.value) return cast(std::move(term.value), type);
  require_fit(operation, term.number, type);
  return scalar(term.number, type);
}

}  // namespace kiln::detail::ops
