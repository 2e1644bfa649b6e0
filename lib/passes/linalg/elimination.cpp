// Gaussian elimination with partial pivoting, Cholesky's factorisation, and substitution. Pivots
// are those that LAPACK would choose. Each lane has its own, so the pivot row is brought up by a
// conditional exchange with each row that it might be.

#include <algorithm>
#include <limits>

#include "passes/linalg/routines.hpp"

namespace kiln::detail::passes::linalg {
namespace {

/// The first row from k on that has the largest entry in column k.
Real find_pivot(const Workspace& w, const Matrix& a, Index k) {
  const Variable largest(w, {size(a(k, k))});
  const Variable row(w, {w.value(k)});
  w.for_range(k + 1, a.rows, [&](Index i) {
    const Real candidate = size(a(i, k));
    const Real wins = candidate > largest.real();
    largest.set({select(wins, candidate, largest.real())});
    row.set({select(wins, w.value(i), row.real())});
  });
  return row.real();
}

/// Calls `exchange(condition, i)` for each row i below k, where the condition is that it is the
/// pivot's.
template <class Exchange>
void bring_up(const Workspace& w, Real pivot, Index k, std::int64_t rows, Exchange exchange) {
  w.for_range(k + 1, rows, [&](Index i) {
    const Real is_pivot = equal(pivot, w.value(i));
    w.if_needed(is_pivot, [&] { exchange(is_pivot, i); });
  });
}

/// Takes `factor` times row `from` from row `to`, from the column `first` on.
void subtract_row(const Workspace& w, const Matrix& x, Index to, Index from, Entry factor,
                  Index first = 0) {
  w.for_range(first, x.columns,
              [&](Index j) { x.set(to, j, multiply_add(-factor, x(from, j), x(to, j))); });
}

/// A true division leaves a row that repeats another exactly zero. Below a pivot of zero there is
/// nothing to eliminate.
Entry multiplier(Entry entry, Entry pivot) {
  return entry / choose(is_zero(pivot), entry_like(pivot, 1), pivot);
}

}  // namespace

Results solve_triangular(Workspace& w, const Matrix& a, const Matrix& b, bool lower,
                         bool unit_diagonal) {
  w.for_range(0, a.rows, [&](Index step) {
    const Index k = lower ? step : a.rows - 1 - step;
    if (!unit_diagonal) {
      const Entry diagonal = a(k, k);
      w.for_range(0, b.columns, [&](Index j) { b.set(k, j, b(k, j) / diagonal); });
    }
    w.for_range(lower ? k + 1 : 0, lower ? a.rows : k,
                [&](Index i) { subtract_row(w, b, i, k, a(i, k)); });
  });
  return {b};
}

// The multipliers are applied to b at once, so they need not be kept or exchanged.
Results solve(Workspace& w, const Matrix& a, const Matrix& b) {
  w.for_range(0, a.rows, [&](Index k) {
    bring_up(w, find_pivot(w, a, k), k, a.rows, [&](Real condition, Index i) {
      a.exchange_rows(condition, k, i, k);
      b.exchange_rows(condition, k, i);
    });
    const Entry pivot = a(k, k);
    w.for_range(k + 1, a.rows, [&](Index i) {
      const Entry factor = multiplier(a(i, k), pivot);
      subtract_row(w, a, i, k, factor, k + 1);
      subtract_row(w, b, i, k, factor);
    });
  });
  return solve_triangular(w, a, b, false, false);
}

Results lu(Workspace& w, const Matrix& a) {
  const Matrix order = w.matrix(DType::i32, a.rows, 1);
  order.fill([&](Index i, Index) { return Entry{cast(w.value(i), DType::i32)}; });
  const Matrix sign = w.identity(real_type(a.dtype), 1, 1);
  w.for_range(0, std::min(a.rows, a.columns), [&](Index k) {
    const Real row = find_pivot(w, a, k);
    bring_up(w, row, k, a.rows, [&](Real condition, Index i) {
      a.exchange_rows(condition, k, i);
      order.exchange_rows(condition, k, i);
    });
    sign.set(0, 0, choose(equal(row, w.value(k)), sign(0), -sign(0)));
    const Entry pivot = a(k, k);
    w.for_range(k + 1, a.rows, [&](Index i) {
      const Entry factor = multiplier(a(i, k), pivot);
      a.set(i, k, factor);
      subtract_row(w, a, i, k, factor, k + 1);
    });
  });
  return {a, order, sign};
}

// A pivot that is not positive becomes a NaN, which reaches the last one.
Results cholesky(Workspace& w, const Matrix& a) {
  const std::int64_t n = a.rows;
  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  w.for_range(0, n, [&](Index j) {
    const auto remainder = [&](Index i) {
      const Variable rest(w, a(i, j));
      w.for_range(0, j,
                  [&](Index k) { rest.set(multiply_add(-a(i, k), conj(a(j, k)), rest.get())); });
      return rest.get();
    };
    const Entry pivot = remainder(j);
    const Real root = map(Op::sqrt, select(pivot.re > 0, pivot.re, not_a_number));
    const Real reciprocal = 1 / root;
    a.set(j, j, entry_like(pivot, root));
    w.for_range(j + 1, n, [&](Index i) { a.set(i, j, remainder(i) * reciprocal); });
  });
  const Real last = a(n - 1, n - 1).re;
  a.fill([&](Index i, Index j) {
    const Entry entry = w.if_less(i, j, w.constant(a.dtype, 0), a(i, j));
    return each_part([&](Real part) { return select(last > 0, part, not_a_number); }, entry);
  });
  return {a};
}

}  // namespace kiln::detail::passes::linalg
