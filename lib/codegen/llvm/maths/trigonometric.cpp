#include <numbers>

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/coefficients.hpp"
#include "codegen/llvm/maths/functions.hpp"
#include "codegen/llvm/maths/steps.hpp"

// The sine and the cosine of one value differ only in their last steps, so a kernel that needs
// both computes the rest once.

namespace kiln::detail::codegen::cpu {
namespace {

using namespace coefficients;
using std::numbers::pi;

/// An angle as whole quarter turns, in an integer's low bits, and the sine and cosine of the rest.
struct Angle {
  Val quarters, sine, cosine;
};

Val sign_bit(Val x) { return bits_of(x.number(-0.0)); }

/// `y`, negated where the top bit of `bits` is set.
Val flip_sign(Val y, Val bits) {
  return reinterpret(bits_of(y) ^ (bits & sign_bit(y)), y.element());
}

Val sine_of(const Angle& angle) {
  const Val size = select(equal(angle.quarters & 1, 0), angle.sine, angle.cosine);
  return flip_sign(size, angle.quarters << ((8 * size_of(size.element())) - 2));
}

Val cosine_of(const Angle& angle) {
  const Val size = select(equal(angle.quarters & 1, 0), angle.cosine, angle.sine);
  return flip_sign(size, (angle.quarters + 1) << ((8 * size_of(size.element())) - 2));
}

/// Takes off multiples of pi / 2 in three parts, which is enough up to `largest_angle`.
Angle from_radians(Val x) {
  const Nearest n = nearest(x, 2 / pi);
  Val r = fma(n.value, -pi / 2, x);
  r = fma(n.value, by_precision(x, 4.371138828673793e-8, -6.123233995736766e-17), r);
  r = fma(n.value, by_precision(x, 1.7151245100058819e-15, 1.4973849048591698e-33), r);
  const Val square = r * r;
  return {n.bits, fma(r * square, polynomial(square, sin_f32, sin_f64), r),
          fma(square, polynomial(square, cos_f32, cos_f64), 1)};
}

double largest_angle(Val x) { return by_precision(x, 0x1p16, 0x1p36); }

/// Takes off whole turns and then quarter turns, both exactly.
Angle from_half_turns(Val x) {
  const Val within_turn = fma(intrinsic("llvm.roundeven", {x * 0.5}), -2, x);
  const Nearest n = nearest(within_turn, 2);
  const Val r = fma(n.value, -0.5, within_turn);
  const Val square = r * r;
  return {n.bits, fma(r, pi, r * polynomial(square, sinpi_f32, sinpi_f64)),
          fma(square, polynomial(square, cospi_f32, cospi_f64), 1)};
}

/// `y`, but the library's value in the lanes whose angle is too large.
Val mend_large_angles(ScalarOp op, Val x, Val y) {
  const Val large = abs(x) > largest_angle(x);
  const Variable result(y);
  x.builder->when(
      any(large), [&] { result.set(select(large, call_library(op, {x}), y)); },
      Builder::Odds::rare);
  return result.get();
}

}  // namespace

Val sin(Val x) {
  return mend_large_angles(ScalarOp::sin, x, flip_sign(sine_of(from_radians(abs(x))), bits_of(x)));
}

Val cos(Val x) { return mend_large_angles(ScalarOp::cos, x, cosine_of(from_radians(abs(x)))); }

// Adding 0 turns -0 into 0, which gives the zeros the signs that C prescribes.
Val sinpi(Val x) { return flip_sign(sine_of(from_half_turns(abs(x))) + 0, bits_of(x)); }
Val cospi(Val x) { return cosine_of(from_half_turns(abs(x))) + 0; }

}  // namespace kiln::detail::codegen::cpu
