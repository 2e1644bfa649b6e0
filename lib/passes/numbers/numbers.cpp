#include "passes/numbers/numbers.hpp"

namespace kiln::detail {

using passes::numbers::Real;

Real ir::Builder<Real>::constant(Real peer, const Number& number, DType dtype) {
  return {peer.builder,
          peer.builder->constant(number.is_integral() ? Literal::integer(dtype, number.integer)
                                                      : Literal::floating(dtype, number.real))};
}

Real ir::Builder<Real>::map(ScalarOp op, DType result, std::span<Real> operands) {
  kernel::Builder* const b = operands[0].builder;
  if (op == ScalarOp::cast) return {b, b->cast(operands[0].id, result)};
  if (op == ScalarOp::bitcast) return {b, b->bitcast(operands[0].id, result)};
  std::vector<kernel::Value> values;
  for (const Real operand : operands) values.push_back(operand.id);
  return {b, b->compute(op, std::move(values))};
}

namespace passes::numbers {
namespace {

Real abs(Real x) { return map(Op::abs, x); }

}  // namespace

Entry entry_like(Entry peer, Real x) {
  return {x, peer.is_complex() ? ir::Builder<Real>::constant(x, 0, x.dtype()) : Real{}};
}

Entry entry_like(Entry peer, double x) {
  return entry_like(peer, ir::Builder<Real>::constant(peer.re, x, peer.re.dtype()));
}

Entry conj(Entry x) { return x.is_complex() ? Entry{x.re, -x.im} : x; }

Entry operator-(Entry x) {
  return each_part([](Real part) { return -part; }, x);
}

Entry operator+(Entry x, Entry y) {
  return each_part([](Real a, Real b) { return a + b; }, x, y);
}

Entry operator-(Entry x, Entry y) {
  return each_part([](Real a, Real b) { return a - b; }, x, y);
}

Entry operator*(Entry x, Real factor) {
  return each_part([&](Real part) { return part * factor; }, x);
}

Entry operator/(Entry x, Real divisor) {
  return each_part([&](Real part) { return part / divisor; }, x);
}

Entry operator*(Entry x, Entry y) {
  if (!x.is_complex()) return {x.re * y.re};
  return {fma(x.re, y.re, -x.im * y.im), fma(x.re, y.im, x.im * y.re)};
}

// What depends on the divisor alone is computed once, however many entries it divides.
Entry operator/(Entry x, Entry y) {
  if (!x.is_complex()) return x / y.re;
  const Real peak = raised(abs(y.re), y);
  const Entry direction = y / peak;
  return x * (conj(direction) / squared(direction)) / peak;
}

Entry multiply_add(Entry x, Entry y, Entry z) {
  if (!x.is_complex()) return {fma(x.re, y.re, z.re)};
  return {fma(x.re, y.re, fma(-x.im, y.im, z.re)), fma(x.re, y.im, fma(x.im, y.re, z.im))};
}

Entry choose(Real condition, Entry x, Entry y) {
  return each_part([&](Real a, Real b) { return select(condition, a, b); }, x, y);
}

Real is_zero(Entry x) { return x.is_complex() ? equal(x.re, 0) & equal(x.im, 0) : equal(x.re, 0); }

Real squared(Entry x) { return x.is_complex() ? fma(x.re, x.re, x.im * x.im) : x.re * x.re; }

Real size(Entry x) { return x.is_complex() ? abs(x.re) + abs(x.im) : abs(x.re); }

// The bits of magnitudes are in the order of their values, with the NaNs last. Comparing those is
// one instruction, where a float maximum that keeps a NaN is several.
Real raised(Real peak, Entry x) {
  const DType bits = peak.dtype() == DType::f32 ? DType::i32 : DType::i64;
  Real highest = map(Op::max, bitcast(peak, bits), bitcast(abs(x.re), bits));
  if (x.is_complex()) highest = map(Op::max, highest, bitcast(abs(x.im), bits));
  return bitcast(highest, peak.dtype());
}

Index operator+(Index a, Index b) {
  if (a.counter.exists() && b.counter.exists()) return {a.known + b.known, a.counter + b.counter};
  return {a.known + b.known, a.counter.exists() ? a.counter : b.counter};
}

Index operator*(Index a, std::int64_t factor) {
  return {a.known * factor, a.counter.exists() ? a.counter * factor : a.counter};
}

}  // namespace passes::numbers
}  // namespace kiln::detail
