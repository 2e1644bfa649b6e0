// Eigenvalues and singular values by Jacobi's rotations. The QR iteration needs fewer operations,
// but deflates at different times in different matrices. A sweep of rotations is the same for every
// lane, and finds small values more accurately too. The SVD is Hestenes's one-sided method.
//
// Each matrix is first scaled so that its squares are in range. A rotation that is not needed is
// exactly the identity, so a matrix that has converged waits unchanged for the other lanes. A
// comparison with a NaN is false, so such a matrix needs no rotation at all.

#include <cmath>
#include <limits>

#include "passes/linalg/routines.hpp"
#include "passes/linalg/scaling.hpp"

namespace kiln::detail::passes::linalg {
namespace {

/// Convergence is quadratic, and seldom takes ten sweeps.
constexpr int most_sweeps = 60;

/// The Hermitian matrix [[pp, pq], [conj(pq), qq]].
struct Block {
  Real pp, qq;
  Entry pq;

  /// Whether `pq` is more than so many rounding errors of the diagonal.
  [[nodiscard]] Real is_coupled(double errors = 1) const {
    const bool single = pp.dtype() == DType::f32;
    const double epsilon = errors * (single ? 0x1p-24 : 0x1p-53);
    const double least = single ? 0x1p-120 : 0x1p-1000;
    return squared(pq) > fma(map(Op::abs, pp * qq), epsilon * epsilon, least);
  }
};

/// The unitary matrix [[c, s], [-conj(s), c]] that diagonalises a block by the smaller angle.
class Rotation {
 public:
  Rotation(const Block& block, Real is_needed) {
    const Entry pq = choose(is_needed, block.pq, entry_like(block.pq, 0));
    const Real half_gap = select(is_needed, (block.qq - block.pp) * 0.5, 1);
    const Real radius = map(Op::sqrt, fma(half_gap, half_gap, squared(pq)));
    const Real ratio = 1 / (half_gap + map(Op::copysign, radius, half_gap));
    const Entry tangent = pq * ratio;
    cosine_ = 1 / map(Op::sqrt, 1 + squared(tangent));
    sine_ = tangent * cosine_;
    shift_ = squared(pq) * ratio;
  }

  /// What it takes from the first diagonal entry, and adds to the second.
  [[nodiscard]] Real shift() const { return shift_; }

  /// The row (x, y) times the rotation.
  [[nodiscard]] std::pair<Entry, Entry> operator()(Entry x, Entry y) const {
    return {multiply_add(-conj(sine_), y, x * cosine_), multiply_add(sine_, x, y * cosine_)};
  }

  void apply(const Workspace& w, const Matrix& x, Index p, Index q) const {
    w.for_each(x.rows, [&](Index i) {
      const auto [left, right] = (*this)(x(i, p), x(i, q));
      x.set(i, p, left);
      x.set(i, q, right);
    });
  }

 private:
  Real cosine_, shift_;
  Entry sine_;
};

/// Scales a matrix, and gives its results their size again. If it is not finite, they are NaN.
class Normalization {
 public:
  Normalization(const Workspace& w, const Matrix& a, bool hermitian) {
    const auto for_entries = [&](const auto& visit) {
      w.for_range(0, a.rows, [&](Index i) {
        w.for_range(0, hermitian ? i + 1 : a.columns, [&](Index j) { visit(i, j); });
      });
    };
    if (hermitian)
      w.for_range(0, a.rows, [&](Index i) { a.set(i, i, entry_like(a(i, i), a(i, i).re)); });
    const Variable peak(w, w.constant(real_type(a.dtype), 0));
    for_entries([&](Index i, Index j) { peak.set({raised(peak.real(), a(i, j))}); });
    const Scaling scaling = scaling_for(peak.real());
    validity_ = fma(peak.real(), 0, 1);
    up_ = scaling.up * validity_;
    for_entries([&](Index i, Index j) { a.set(i, j, a(i, j) * scaling.down); });
  }

  [[nodiscard]] Entry value(Entry x) const { return x * up_; }
  [[nodiscard]] Entry of_vector(Entry x) const { return x * validity_; }

 private:
  Real up_;
  Real validity_;  ///< 1 or NaN
};

/// A selection sort of the values, which the columns of the matrices follow.
void sort(const Workspace& w, const Matrix& values, bool descending, const Results& matrices) {
  w.for_pairs(values.rows, [&](Index p, Index q) {
    const Real is_wrong = descending ? values(p).re < values(q).re : values(q).re < values(p).re;
    w.if_needed(is_wrong, [&] {
      values.exchange_rows(is_wrong, p, q);
      for (const Matrix& x : matrices) x.exchange_columns(is_wrong, p, q);
    });
  });
}

/// Rotates rows and columns p < q of a Hermitian matrix, of which only the lower triangle is kept.
void rotate_hermitian(const Workspace& w, const Matrix& a, const Rotation& rotation, Index p,
                      Index q) {
  const auto rotate = [&](Index first, Index limit, bool above_p, bool above_q) {
    w.for_range(first, limit, [&](Index k) {
      const auto [x, y] =
          rotation(above_p ? conj(a(p, k)) : a(k, p), above_q ? conj(a(q, k)) : a(k, q));
      above_p ? a.set(p, k, conj(x)) : a.set(k, p, x);
      above_q ? a.set(q, k, conj(y)) : a.set(k, q, y);
    });
  };
  rotate(0, p, true, true);
  rotate(p + 1, q, false, true);
  rotate(q + 1, a.rows, false, false);
  a.set(p, p, entry_like(a(p, p), a(p, p).re - rotation.shift()));
  a.set(q, q, entry_like(a(q, q), a(q, q).re + rotation.shift()));
}

/// The inner products of two columns.
Block gram(const Workspace& w, const Matrix& a, Index p, Index q) {
  const Variable pp(w, w.constant(real_type(a.dtype), 0));
  const Variable qq(w, pp.get());
  const Variable pq(w, w.constant(a.dtype, 0));
  w.for_each(a.rows, [&](Index i) {
    const Entry x = a(i, p);
    const Entry y = a(i, q);
    pp.set({multiply_add(conj(x), x, entry_like(x, pp.real())).re});
    qq.set({multiply_add(conj(y), y, entry_like(y, qq.real())).re});
    pq.set(multiply_add(conj(x), y, pq.get()));
  });
  return {pp.real(), qq.real(), pq.get()};
}

Entry truth(const Workspace& w, bool value) {
  return {{&w.b, w.b.integer(DType::boolean, value ? 1 : 0)}};
}

}  // namespace

Results eigh(Workspace& w, const Matrix& a, bool vectors) {
  const std::int64_t n = a.rows;
  const Normalization normalization(w, a, true);
  Results v;
  if (vectors) v.push_back(w.identity(a.dtype, n, n));
  const auto block_at = [&](Index p, Index q) {
    return Block{a(p, p).re, a(q, q).re, conj(a(q, p))};
  };
  const auto any_is_coupled = [&] {
    const Variable any(w, truth(w, false));
    w.for_pairs(n, [&](Index p, Index q) { any.set({any.real() | block_at(p, q).is_coupled()}); });
    return any.real();
  };
  w.repeat(most_sweeps, any_is_coupled, [&] {
    w.for_pairs(n, [&](Index p, Index q) {
      const Block block = block_at(p, q);
      a.set(q, p, w.constant(a.dtype, 0));
      w.if_needed(block.is_coupled(), [&] {
        const Rotation rotation(block, block.is_coupled());
        rotate_hermitian(w, a, rotation, p, q);
        if (vectors) rotation.apply(w, v[0], p, q);
      });
    });
  });

  const Matrix values = w.matrix(real_type(a.dtype), n, 1);
  values.fill([&](Index i, Index) { return normalization.value({a(i, i).re}); });
  if (!vectors) {
    sort(w, values, false, {});
    return {values};
  }
  sort(w, values, false, v);
  v[0].fill([&](Index i, Index j) { return normalization.of_vector(v[0](i, j)); });
  return {values, v[0]};
}

// Dividing each column by its length would give no u for a column of zeros, and a poor one for a
// column of rounding errors. A QR factorisation gives an orthonormal one whatever they are.
Results svd(Workspace& w, const Matrix& a, bool vectors) {
  const std::int64_t n = a.columns;
  const Normalization normalization(w, a, false);
  Results rotated{a};
  if (vectors) rotated.push_back(w.identity(a.dtype, n, n));
  const Variable moved(w, truth(w, true));
  const auto sweep = [&] {
    moved.set(truth(w, false));
    w.for_pairs(n, [&](Index p, Index q) {
      const Block block = gram(w, a, p, q);
      const Real is_needed = block.is_coupled(2 * std::sqrt(a.rows));
      moved.set({moved.real() | is_needed});
      w.if_needed(is_needed, [&] {
        const Rotation rotation(block, is_needed);
        for (const Matrix& x : rotated) rotation.apply(w, x, p, q);
      });
    });
  };
  w.repeat(most_sweeps, [&] { return moved.real(); }, sweep);

  const Matrix values = w.matrix(real_type(a.dtype), n, 1);
  values.fill([&](Index j, Index) { return Entry{length_of_column(w, a, j)}; });
  sort(w, values, true, vectors ? rotated : Results{});
  values.fill([&](Index j, Index) { return normalization.value(values(j)); });
  if (!vectors) return {values};

  const Results factors = qr(w, a);
  const Matrix& u = factors[0];
  const Matrix& vh = factors[1];
  u.fill([&](Index i, Index j) {
    return normalization.of_vector(u(i, j) * map(Op::copysign, 1, vh(j, j).re));
  });
  vh.fill([&](Index i, Index j) { return normalization.of_vector(conj(rotated[1](j, i))); });
  return {u, values, vh};
}

}  // namespace kiln::detail::passes::linalg
