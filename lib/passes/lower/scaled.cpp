#include "passes/lower/scaled.hpp"

#include <cmath>

namespace kiln::detail::passes {
namespace {

using kernel::Builder;

/// The layout of an IEEE 754 binary format.
struct Format {
  DType dtype;
  DType bits;
  int fraction_bits;
  int bias;
};

Format format_of(const Builder& b, Value x) {
  return b.type(x).element == DType::f32 ? Format{DType::f32, DType::i32, 23, 127}
                                         : Format{DType::f64, DType::i64, 52, 1023};
}

Value power_of_two(Builder& b, const Format& format, int exponent) {
  return b.constant(ir::Literal::floating(format.dtype, std::ldexp(1.0, exponent)));
}

/// Moves a number to where a float has its exponent.
Value as_field(Builder& b, const Format& format, Value number) {
  return b.compute(ScalarOp::shl,
                   {b.cast(number, format.bits), b.integer(format.bits, format.fraction_bits)});
}

Value clamp(Builder& b, Value exponent, int limit) {
  return b.compute(ScalarOp::min, {b.compute(ScalarOp::max, {exponent, b.like(exponent, -limit)}),
                                   b.like(exponent, limit)});
}

}  // namespace

Values to_scaled(Builder& b, Value x) {
  const Format format = format_of(b, x);
  const auto number = [&](int value) { return b.integer(DType::i32, value); };
  const Value subnormal =
      b.less(b.compute(ScalarOp::abs, {x}), power_of_two(b, format, 1 - format.bias));
  x = b.select(subnormal, b.mul(x, power_of_two(b, format, format.fraction_bits)), x);

  const Value bits = b.bitcast(x, format.bits);
  const Value ones = number((2 * format.bias) + 1);
  const Value high = b.compute(ScalarOp::shr, {bits, b.like(bits, format.fraction_bits)});
  const Value field = b.compute(ScalarOp::bit_and, {b.cast(high, DType::i32), ones});
  const Value normal = b.both(b.less(number(0), field), b.less(field, ones));
  const Value exponent = b.select(normal, b.sub(field, number(format.bias)), number(0));
  return {b.bitcast(b.sub(bits, as_field(b, format, exponent)), format.dtype),
          b.sub(exponent, b.select(subnormal, number(format.fraction_bits), number(0)))};
}

Values multiply_scaled(Builder& b, const Values& left, const Values& right) {
  constexpr int greatest_exponent = 1 << 29;  // so that the sum of two cannot wrap
  const Format format = format_of(b, left[0]);
  const Value product = b.mul(left[0], right[0]);
  const Value carries = b.at_most(power_of_two(b, format, 1), b.compute(ScalarOp::abs, {product}));
  const Value exponent = b.add(b.add(left[1], right[1]), b.cast(carries, DType::i32));
  return {b.select(carries, b.mul(product, power_of_two(b, format, -1)), product),
          clamp(b, exponent, greatest_exponent)};
}

// Each half of the exponent gives a normal number, and the first multiplication is exact.
Value from_scaled(Builder& b, const Values& scaled) {
  const Format format = format_of(b, scaled[0]);
  const Value exponent = clamp(b, scaled[1], 2 * (format.bias - 1));
  const Value half = b.compute(ScalarOp::shr, {exponent, b.like(exponent, 1)});
  Value x = scaled[0];
  for (const Value part : {half, b.sub(exponent, half)}) {
    const Value biased = b.add(part, b.like(part, format.bias));
    x = b.mul(x, b.bitcast(as_field(b, format, biased), format.dtype));
  }
  return x;
}

}  // namespace kiln::detail::passes
