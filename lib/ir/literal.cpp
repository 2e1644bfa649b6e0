#include "ir/literal.hpp"

#include <bit>
#include <limits>

#include "ir/support.hpp"
#include "ir/type.hpp"
#include "kiln/detail/half_bits.hpp"

namespace kiln::detail::ir {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

int unused_bits(DType dtype) { return 64 - (8 * size_of(dtype)); }
std::uint64_t all_ones(DType dtype) { return ~std::uint64_t{0} >> unused_bits(dtype); }

}  // namespace

Literal Literal::integer(DType dtype, std::int64_t value) {
  if (dtype == DType::boolean) return {dtype, value != 0 ? 1U : 0U};
  if (is_integer(dtype)) return {dtype, static_cast<std::uint64_t>(value) & all_ones(dtype)};
  if (dtype == DType::f64) return floating(dtype, static_cast<double>(value));
  return floating(dtype, static_cast<float>(value));
}

Literal Literal::floating(DType dtype, double value) {
  switch (dtype) {
    case DType::f16: return {dtype, float_to_f16(static_cast<float>(value))};
    case DType::bf16: return {dtype, float_to_bf16(static_cast<float>(value))};
    case DType::f32: return {dtype, std::bit_cast<std::uint32_t>(static_cast<float>(value))};
    case DType::f64: return {dtype, std::bit_cast<std::uint64_t>(value)};
    default: fail("{} is not a float type", name_of(dtype));
  }
}

Literal Literal::lowest(DType dtype) {
  if (is_float(dtype)) return floating(dtype, -infinity);
  return {dtype, is_signed(dtype) ? (all_ones(dtype) >> 1) + 1 : 0};
}

Literal Literal::highest(DType dtype) {
  if (is_float(dtype)) return floating(dtype, infinity);
  if (dtype == DType::boolean) return {dtype, 1};
  return {dtype, is_signed(dtype) ? all_ones(dtype) >> 1 : all_ones(dtype)};
}

std::int64_t Literal::as_integer() const {
  if (!is_signed(dtype)) return static_cast<std::int64_t>(bits);
  return static_cast<std::int64_t>(bits << unused_bits(dtype)) >> unused_bits(dtype);
}

double Literal::as_double() const {
  switch (dtype) {
    case DType::f16: return f16_to_float(static_cast<std::uint16_t>(bits));
    case DType::bf16: return bf16_to_float(static_cast<std::uint16_t>(bits));
    case DType::f32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::f64: return std::bit_cast<double>(bits);
    case DType::u64: return static_cast<double>(bits);
    default: return static_cast<double>(as_integer());
  }
}

}  // namespace kiln::detail::ir
