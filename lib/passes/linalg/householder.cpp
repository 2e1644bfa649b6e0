// QR by Householder's reflections, with LAPACK's conventions: reflection k is I - tau v v^H, where
// v is 1 in row k and lies below the diagonal of a, and it leaves a real number on that diagonal.

#include <algorithm>

#include "passes/linalg/routines.hpp"
#include "passes/linalg/scaling.hpp"

namespace kiln::detail::passes::linalg {
namespace {

Scaling<Real> scaling_of_column(const Workspace& w, const Matrix& a, Index column, Index first) {
  const Variable peak(w, w.constant(real_type(a.dtype), 0));
  w.for_range(first, a.rows, [&](Index i) { peak.set({raised(peak.real(), a(i, column))}); });
  return scaling_for(peak.real());
}

Real sum_of_squares(const Workspace& w, const Matrix& a, Index column, Index first, Real factor) {
  const Variable sum(w, w.constant(real_type(a.dtype), 0));
  w.for_range(first, a.rows,
              [&](Index i) { sum.set({sum.real() + squared(a(i, column) * factor)}); });
  return sum.real();
}

/// Replaces column k with its reflection and the diagonal entry of r. Gives tau.
Entry make_reflection(const Workspace& w, const Matrix& a, Index k) {
  const Scaling scaling = scaling_of_column(w, a, k, k);
  const Entry alpha = a(k, k) * scaling.down;
  const Real below = sum_of_squares(w, a, k, k + 1, scaling.down);
  const Real is_done = is_zero({below, alpha.im});
  const Real beta = -map(Op::copysign, map(Op::sqrt, squared(alpha) + below), alpha.re);
  const Entry lead = alpha - entry_like(alpha, beta);
  const Entry zero = entry_like(alpha, 0);
  const Entry factor = choose(is_done, zero, entry_like(alpha, 1) / lead);
  w.for_range(k + 1, a.rows, [&](Index i) { a.set(i, k, a(i, k) * scaling.down * factor); });
  a.set(k, k, choose(is_done, a(k, k), entry_like(alpha, beta * scaling.up)));
  return choose(is_done, zero, -lead / beta);
}

/// Applies reflection k of `a` to the columns of `x` from `first` on.
void reflect(const Workspace& w, const Matrix& a, Index k, Entry tau, const Matrix& x,
             Index first) {
  w.for_range(first, x.columns, [&](Index j) {
    const Variable along(w, x(k, j));
    w.for_range(k + 1, a.rows,
                [&](Index i) { along.set(multiply_add(conj(a(i, k)), x(i, j), along.get())); });
    const Entry amount = tau * along.get();
    x.set(k, j, x(k, j) - amount);
    w.for_range(k + 1, a.rows,
                [&](Index i) { x.set(i, j, multiply_add(-amount, a(i, k), x(i, j))); });
  });
}

}  // namespace

Real length_of_column(const Workspace& w, const Matrix& a, Index column) {
  const auto [down, up] = scaling_of_column(w, a, column, 0);
  return map(Op::sqrt, sum_of_squares(w, a, column, 0, down)) * up;
}

Results qr(Workspace& w, const Matrix& a) {
  const std::int64_t count = std::min(a.rows, a.columns);
  const Matrix tau = w.matrix(a.dtype, count, 1);
  w.for_range(0, count, [&](Index k) {
    tau.set(k, 0, make_reflection(w, a, k));
    reflect(w, a, k, conj(tau(k)), a, k + 1);
  });
  const Matrix q = w.identity(a.dtype, a.rows, count);
  w.for_range(0, count, [&](Index step) {
    const Index k = count - 1 - step;
    reflect(w, a, k, tau(k), q, k);
  });
  const Matrix r = w.matrix(a.dtype, count, a.columns);
  r.fill([&](Index i, Index j) { return w.if_less(j, i, w.constant(a.dtype, 0), a(i, j)); });
  return {q, r};
}

}  // namespace kiln::detail::passes::linalg
