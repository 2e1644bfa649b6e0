#include "passes/simplify/complex_math.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"

// The square root, tangent and inverse functions use the identities in W. Kahan, "Branch Cuts for
// Complex Elementary Functions", which keep the sign of zero and do not cancel.

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Limits {
  double epsilon;
  double tiny;       ///< below it, digits may be lost to underflow
  double huge;       ///< above it, a sum may overflow
  double saturated;  ///< above it, tanh is 1
};

template <class T>
constexpr Limits limits_for(double saturated) {
  using L = std::numeric_limits<T>;
  return {L::epsilon(), L::min() / L::epsilon(), L::max() / 4, saturated};
}

Limits limits(Value x) {
  return x.dtype() == DType::f32 ? limits_for<float>(10) : limits_for<double>(22);
}

Value is_infinite(Value x) { return equal(abs(x), infinity); }
Value is_finite(Value x) { return abs(x) < infinity; }
Value is_zero(Complex z) { return equal(z.re, 0) & equal(z.im, 0); }
Value larger_part(Complex z) { return max(abs(z.re), abs(z.im)); }

Complex select(Value condition, Complex a, Complex b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}
template <class Factor>
Complex scaled(Complex z, Factor factor) {
  return {z.re * factor, z.im * factor};
}
Complex swapped(Complex z) { return {z.im, z.re}; }
Complex times_i(Complex z) { return {-z.im, z.re}; }
Complex constant(Value like, double re) { return {like.constant(re), like.constant(0)}; }

/// A product in which a zero, which here is always exact, outweighs an infinity or a NaN.
Value zero_or_product(Value a, Value b) {
  return select(equal(a, 0) | equal(b, 0), copysign(0, a) * copysign(1, b), a * b);
}

/// `f` of the power of 4 that takes numbers of this size away from overflow and underflow.
Value rescaling(Value size, double (*f)(double) = [](double scale) { return scale; }) {
  const Limits l = limits(size);
  const double up = 1 / (l.epsilon * l.epsilon);
  return select(l.huge < size, f(0.25), select(size < l.tiny, f(up), size.constant(f(1))));
}

Complex multiply(Complex z, Complex w) {
  return {(z.re * w.re) - (z.im * w.im), (z.re * w.im) + (z.im * w.re)};
}

Complex divide(Complex z, Complex w) {
  const Value scale = rescaling(max(larger_part(z), larger_part(w)));
  const Value steep = abs(w.re) < abs(w.im);
  const auto [a, b] = scaled(select(steep, swapped(z), z), scale);
  const auto [c, d] = scaled(select(steep, swapped(w), w), scale);
  const Value diagonal = select(equal(c, 0), c, copysign(1, c) * copysign(1, d));
  const Value ratio = select(equal(abs(c), abs(d)), diagonal, d / c);  // not 0 / 0 or inf / inf
  const Value divisor = c + (d * ratio);
  const Value cross = a * ratio;
  return {(a + (b * ratio)) / divisor, select(steep, cross - b, b - cross) / divisor};
}

Complex square_root(Complex z) {
  const Value size = larger_part(z);
  const auto [x, y] = scaled(z, rescaling(size));
  const Value undo = rescaling(size, [](double scale) { return 1 / std::sqrt(scale); });
  const Value root = sqrt((abs(x) + hypot(x, y)) * 0.5) * undo;
  const Value unbounded = is_infinite(y);
  const Value major = select(unbounded, infinity, root);
  const Value minor = select(unbounded | equal(root, 0), abs(y), abs(z.im) / (root * 2));
  const Value left = z.re < 0;
  return {select(left, minor, major), copysign(select(left, major, minor), y)};
}

/// log |z|, accurate near the unit circle too.
Value log_size(Complex z) {
  const Value high = larger_part(z);
  const Value low = min(abs(z.re), abs(z.im));
  const auto [x, y] = scaled(z, rescaling(high));
  const Value size = hypot(x, y);
  const Value far = map(Op::log, size) - rescaling(high, [](double s) { return std::log(s); });
  const Value near = map(Op::log1p, ((high - 1) * (high + 1)) + (low * low)) * 0.5;
  return select((0.7 < size) & (size < 1.5), near, far);
}

Complex logarithm(Complex z) { return {log_size(z), atan2(z.im, z.re)}; }

Complex log_one_plus(Complex z) {
  const auto [x, y] = z;
  const Complex far = logarithm({x + 1, y});
  const Value near = map(Op::log1p, (x * (x + 2)) + (y * y)) * 0.5;
  return {select(larger_part(z) < 0.375, near, far.re), far.im};
}

/// cos y, but 1 where it is undefined and x is infinite: an infinite size needs no direction.
Value cosine(Value x, Value y) { return select(is_infinite(x) & ~is_finite(y), 1, cos(y)); }

/// grow(x) (cos y + i sin y). A large size is applied as two halves, since it may overflow where
/// the parts do not.
Complex polar(ScalarOp grow, Value x, Value y) {
  const Value large = 32 < x;
  const Value size = map(grow, select(large, x * 0.5, x));
  const Value again = select(~large, 1, size);
  const Value flat = equal(y, 0) | (equal(x, -infinity) & ~is_finite(y));
  return {size * cosine(x, y) * again, select(flat, copysign(0, y), size * sin(y) * again)};
}

Complex exponential(Complex z) { return polar(Op::exp, z.re, z.im); }

Complex exp_minus_one(Complex z) {
  const auto [x, y] = z;
  const Complex far = exponential(z);
  const Value half = sin(y * 0.5);
  const Value near = (map(Op::expm1, x) * cos(y)) - (half * half * 2);
  return {select(abs(x) < 1, near, far.re - 1), far.im};
}

Complex power(Complex z, Complex w) {
  const Complex general = exponential(multiply(w, logarithm(z)));
  return select(is_zero(w), constant(z.re, 1),
                select(is_zero(z) & (0 < w.re), constant(z.re, 0), general));
}

/// first(x) cos y + i second(x) sin y, for sinh and cosh in either order. Both are about
/// 2 f(x/2) cosh(x/2) for large x, which delays overflow.
Complex hyperbolic(ScalarOp first, ScalarOp second, Complex z) {
  const Value large = 64 < abs(z.re);
  const Value x = select(large, z.re * 0.5, z.re);
  const Value again = select(~large, 1, map(Op::cosh, x) * 2);
  return {zero_or_product(map(first, x), cosine(x, z.im)) * again,
          zero_or_product(zero_or_product(map(second, x), sin(z.im)), again)};
}

Complex sinh(Complex z) { return hyperbolic(Op::sinh, Op::cosh, z); }
Complex cosh(Complex z) { return hyperbolic(Op::cosh, Op::sinh, z); }

Complex tanh(Complex z) {
  const auto [x, y] = z;
  const Value t = map(Op::tan, y);
  const Value s = map(Op::sinh, x);
  const Value beta = (t * t) + 1;
  const Value divisor = (beta * s * s) + 1;
  const Complex near{beta * sqrt((s * s) + 1) * s / divisor, t / divisor};
  const Complex far{copysign(1, x), zero_or_product(t / beta * 4, map(Op::exp, abs(x) * -2))};
  const Value saturated = (limits(x).saturated < abs(x)) & (is_finite(y) | is_infinite(x));
  const auto [re, im] = select(saturated, far, near);
  return {select(equal(x, 0), x, re), select(equal(y, 0), y, im)};
}

/// What the inverse sine and cosine are both made of.
struct Arc {
  explicit Arc(Complex z)
      : below(square_root({1 - z.re, -z.im})),
        above(square_root({1 + z.re, z.im})),
        large(1 / limits(z.re).epsilon < hypot(z.re, z.im)),
        height(select(large, copysign(log_size(z) + ln2, z.im),
                      map(Op::asinh, (below.re * above.im) - (below.im * above.re)))) {}

  Complex below, above;  ///< the square roots of 1 - z and 1 + z
  Value large;           ///< whether the 1 in them is negligible
  Value height;          ///< the imaginary part of asin z
};

Complex asin(Complex z) {
  const Arc arc(z);
  const Value adjacent = (arc.below.re * arc.above.re) - (arc.below.im * arc.above.im);
  const Value angle = atan2(z.re, select(arc.large, abs(z.im), adjacent));
  return {select(equal(z.re, 0), z.re, angle), arc.height};
}

Complex acos(Complex z) {
  const Arc arc(z);
  const Value angle =
      select(arc.large, atan2(abs(z.im), z.re), atan2(arc.below.re, arc.above.re) * 2);
  return {select(equal(z.re, 0), pi / 2, angle), -arc.height};
}

Complex acosh(Complex z) {
  const auto [re, im] = acos(z);
  return {abs(im), copysign(re, z.im)};
}

Complex atanh(Complex z) {
  const Value x = abs(z.re);
  const Value y = z.im;
  const double epsilon = limits(x).epsilon;
  const Value gap = hypot(1 - x, y);  // from the pole at 1
  const Value at_pole = (ln2 - map(Op::log, gap)) * 0.5;
  const Value elsewhere = map(Op::log1p, x / gap / gap * 4) * 0.25;
  const Value re =
      select(is_infinite(gap) | equal(x, 0), 0, select(gap < epsilon, at_pole, elsewhere));
  const Value large = (1 / epsilon < gap) & equal(y, y);
  const Value near = atan2(y * 2, ((1 - x) * (1 + x)) - (y * y)) * 0.5;
  return {copysign(re, z.re), select(large, copysign(pi / 2, y), near)};
}

}  // namespace

Complex complex_function(ScalarOp op, Complex z, Complex w) {
  switch (op) {
    case Op::neg: return {-z.re, -z.im};
    case Op::add: return {z.re + w.re, z.im + w.im};
    case Op::sub: return {z.re - w.re, z.im - w.im};
    case Op::mul: return multiply(z, w);
    case Op::div: return divide(z, w);
    case Op::sqrt: return square_root(z);
    case Op::rsqrt: return divide(constant(z.re, 1), square_root(z));
    case Op::pow: return power(z, w);
    case Op::exp: return exponential(z);
    case Op::exp2: return polar(op, z.re, z.im * ln2);
    case Op::exp10: return polar(op, z.re, z.im * ln10);
    case Op::expm1: return exp_minus_one(z);
    case Op::log: return logarithm(z);
    case Op::log2: return scaled(logarithm(z), 1 / ln2);
    case Op::log10: return scaled(logarithm(z), 1 / ln10);
    case Op::log1p: return log_one_plus(z);
    case Op::sinh: return sinh(z);
    case Op::cosh: return cosh(z);
    case Op::tanh: return tanh(z);
    case Op::asin: return asin(z);
    case Op::acos: return acos(z);
    case Op::acosh: return acosh(z);
    case Op::atanh: return atanh(z);
    case Op::cos: return cosh(times_i(z));
    // An odd function that respects conjugation becomes its counterpart when the parts swap.
    case Op::sin: return swapped(sinh(swapped(z)));
    case Op::tan: return swapped(tanh(swapped(z)));
    case Op::asinh: return swapped(asin(swapped(z)));
    case Op::atan: return swapped(atanh(swapped(z)));
    default: fail("{} does not map complex numbers to one", ir::info(op).name);
  }
}

}  // namespace kiln::detail::passes
