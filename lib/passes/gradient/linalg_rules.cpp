// The pullbacks of solvers and factorisations. Each comes from differentiating the equation that
// defines the results, and solving for the change in each factor with the help of its form: a
// triangular factor changes by a triangular matrix, and a unitary one by a skew-Hermitian one. See
// Giles, "Collected matrix derivative results for forward and reverse mode algorithmic
// differentiation" (2008).
//
// `cholesky` and `eigh` are taken as functions of a Hermitian matrix, so their gradients are
// Hermitian, although they read one triangle.

#include <limits>

#include "ir/builder/matrices.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using ir::Matrices;
using op::LinalgKind;

Value strictly_lower(Value x) { return select(below_diagonal(x) > 0, x, 0); }
Value upper(Value x) { return select(below_diagonal(x) > 0, 0, x); }
Value on_diagonal(Value x, Value diagonal) {
  return select(equal(below_diagonal(x), 0), diagonal, x);
}
/// The lower triangle, with half of the diagonal.
Value lower_half(Value x) { return select(below_diagonal(x) < 0, 0, on_diagonal(x, x * 0.5)); }
Value hermitian_part(Value x) { return (x + adjoint(x)) * 0.5; }
Value skew(Value x) { return x - adjoint(x); }

/// Moves row i of each matrix to row `order[i]`.
Value unpermuted(Value x, Value order) {
  const Shape shape = shape_of(x);
  std::vector operands{zeros_like(x), x};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    operands.push_back(axis + 2 == shape.size()
                           ? as_column(order)
                           : coordinate(*x.graph, index_type(shape[axis]), shape, axis));
  }
  return add_node(op::Scatter{.checked = false, .unique = true}, operands);
}

/// The rules, which add operations with the options of the one that they differentiate.
class Rules {
 public:
  explicit Rules(bool libraries) : libraries_(libraries) {}

  [[nodiscard]] Value times(Value a, Value b) const {
    return add_node(op::Matmul{{.libraries = libraries_}}, {a, b});
  }
  [[nodiscard]] std::vector<Value> factors(LinalgKind kind, Value a) const {
    return apply_linalg({.kind = kind, .libraries = libraries_}, {a});
  }
  /// t^-H x, for the lower or the upper triangle of t.
  [[nodiscard]] Value under_lower(Value t, Value x, bool unit = false) const {
    return apply_linalg({LinalgKind::solve_triangular, false, unit, libraries_},
                        {adjoint(t), x})[0];
  }
  [[nodiscard]] Value under_upper(Value t, Value x) const {
    return apply_linalg({LinalgKind::solve_triangular, true, false, libraries_},
                        {adjoint(t), x})[0];
  }
  /// x t^-H, for the upper triangle of t.
  [[nodiscard]] Value over_upper(Value x, Value t) const {
    return adjoint(
        apply_linalg({LinalgKind::solve_triangular, false, false, libraries_}, {t, adjoint(x)})[0]);
  }

  [[nodiscard]] Value cholesky(Value l, Value g) const {
    const Value middle = hermitian_part(lower_half(times(adjoint(l), g)));
    return under_lower(l, adjoint(under_lower(l, middle)));
  }

  /// What lies outside the leading square is a triangular solve with one of that square's factors.
  [[nodiscard]] Value lu(Value packed, Value order, Value g) const {
    const Matrices it = matrices_of(packed);
    const std::int64_t k = it.shorter();
    const auto corner = [&](Value x) { return columns_of(rows_of(x, 0, k), 0, k); };
    const Value square = corner(packed);
    Value inner = corner(g);
    std::optional<Value> rest;
    if (it.rows > k) {
      rest = over_upper(rows_of(g, k, it.rows - k), square);
      inner = inner - upper(times(adjoint(rows_of(packed, k, it.rows - k)), *rest));
    } else if (it.columns > k) {
      rest = under_lower(square, columns_of(g, k, it.columns - k), true);
      inner = inner - strictly_lower(times(*rest, adjoint(columns_of(packed, k, it.columns - k))));
    }
    const Value l = strictly_lower(square) + identity(square, k, k);
    const Value middle = strictly_lower(times(adjoint(l), strictly_lower(inner))) +
                         upper(times(upper(inner), adjoint(upper(square))));
    Value whole = over_upper(under_lower(square, middle, true), square);
    const std::int64_t axis = std::ssize(it.stack) + (it.rows > k ? 0 : 1);
    if (rest) whole = add_node(op::Concatenate{axis}, {whole, *rest});
    return unpermuted(whole, order);
  }

  [[nodiscard]] Value qr(Value q, Value r, Given given) const {
    const Matrices it = matrices_of(r);
    const Value g_q = given[0].value_or(zeros_like(q));
    const Value g_r = given[1].value_or(zeros_like(r));
    const Value mixed = times(r, adjoint(g_r)) - times(adjoint(g_q), q);
    if (it.rows == it.columns)
      return over_upper(g_q + times(q, hermitian_part(lower_half(mixed)) * 2), r);
    const Value square = over_upper(times(q, lower_half(skew(mixed))), columns_of(r, 0, it.rows));
    return padded(square, it.stack.size() + 1, 0, it.columns) + times(q, g_r);
  }

  [[nodiscard]] Value eigh(Value w, Value v, Given given) const {
    std::optional<Value> left;
    if (given[0]) left = v * as_row(cast(*given[0], v.dtype()));
    if (given.size() > 1 && given[1])
      accumulate(left, times(v, over_gaps(skew(times(adjoint(v), *given[1])), w) * 0.5));
    return times(left.value(), adjoint(v));
  }

  [[nodiscard]] Value svd(Value u, Value s, Value vh, Given given) const {
    const Value across = as_row(cast(s, u.dtype()));
    std::optional<Value> left;  // the result is this times vh, and a last term for wide matrices
    if (given[1]) left = u * as_row(cast(*given[1], u.dtype()));
    if (!given[0] && !given[2]) return times(left.value(), vh);

    const Value g_u = given[0].value_or(zeros_like(u));
    const Value g_vh = given[2].value_or(zeros_like(vh));
    const Value in_u = times(adjoint(u), g_u);
    const Value in_v = times(vh, adjoint(g_vh));
    Value sums = across + matrix_transpose(across);
    if (!is_complex(u.dtype())) sums = on_diagonal(sums, sums.constant(1));
    const Value middle = over_gaps(skew(in_u + in_v), s) + skew(in_u - in_v) / sums;
    accumulate(left, times(u, middle * 0.5));
    const std::int64_t k = shape_of(s).back();
    if (given[0] && matrices_of(u).rows > k) accumulate(left, (g_u - times(u, in_u)) / across);
    const Value result = times(left.value(), vh);
    if (!given[2] || matrices_of(vh).columns == k) return result;
    return result + times(u / across, g_vh - times(adjoint(in_v), vh));
  }

 private:
  /// x[i, j] / (values[j] - values[i]) off the diagonal, and zero on it.
  static Value over_gaps(Value x, Value values) {
    const Value gaps = cast(as_row(values) - as_column(values), x.dtype());
    return on_diagonal(x, x.constant(0)) / on_diagonal(gaps, x.constant(1));
  }

  bool libraries_;
};

void through_solver(const Step& step, const op::Linalg& solver, Value x, Value g) {
  const bool triangular = solver.kind == LinalgKind::solve_triangular;
  op::Linalg transposed = solver;
  transposed.lower = triangular && !solver.lower;
  const Value of_b = apply_linalg(transposed, {adjoint(step.x(0)), g})[0];
  step.give(1, of_b);
  if (!step.wants(0)) return;
  const Value of_a = -Rules(solver.libraries).times(of_b, adjoint(x));
  if (!triangular) return step.give(0, of_a);
  const Value inward = solver.lower ? below_diagonal(of_a) : -below_diagonal(of_a);
  step.give(0, select(inward >= (solver.unit_diagonal ? 1 : 0), of_a, 0));
}

}  // namespace

void rule(const Step& step, const op::Linalg& linalg, Given cotangents) {
  const Rules rules(linalg.libraries);
  const std::vector<Value> y = results_of(step.y);
  switch (linalg.kind) {
    case LinalgKind::solve:
    case LinalgKind::solve_triangular:
      return through_solver(step, linalg, y[0], cotangents[0].value());
    case LinalgKind::lu:
      if (cotangents[0]) step.give(0, rules.lu(y[0], y[1], *cotangents[0]));
      return;
    case LinalgKind::cholesky: return step.give(0, rules.cholesky(y[0], cotangents[0].value()));
    case LinalgKind::qr: return step.give(0, rules.qr(y[0], y[1], cotangents));
    case LinalgKind::eigh: return step.give(0, rules.eigh(y[0], y[1], cotangents));
    case LinalgKind::svd: return step.give(0, rules.svd(y[0], y[1], y[2], cotangents));
    case LinalgKind::eigvalsh: {
      const std::vector<Value> all = rules.factors(LinalgKind::eigh, step.x());
      return step.give(0, rules.eigh(all[0], all[1], cotangents));
    }
    case LinalgKind::svdvals: {
      const std::vector<Value> all = rules.factors(LinalgKind::svd, step.x());
      const std::array<std::optional<Value>, 3> given{std::nullopt, cotangents[0], std::nullopt};
      return step.give(0, rules.svd(all[0], all[1], all[2], given));
    }
  }
}

// Golub and Pereyra's derivative, which holds while the rank stays as it is. Unlike that of the
// singular vectors, it is finite where singular values are equal.
Value through_pseudo_inverse(Value a, Value p, Value g) {
  const Rules rules(true);
  const Value left = rules.times(adjoint(g), rules.times(p, adjoint(p)));
  const Value right = rules.times(adjoint(p), rules.times(p, adjoint(g)));
  return (left - rules.times(a, rules.times(p, left))) +
         (right - rules.times(right, rules.times(p, a))) -
         rules.times(adjoint(p), rules.times(g, adjoint(p)));
}

// It is the conjugate of the cofactors. With u = d w, for a diagonal d and a unit triangle w, the
// adjugate of u is w^-1 times the products of all the pivots but one, which exist for a singular
// matrix too (Stewart, 1998). Only a zero pivot with more in its row cannot be taken out. The
// cofactors are polynomials, so that one is moved by a rounding error of its row.
Value determinant_slope(Value a) {
  const Rules rules(true);
  const std::vector<Value> lu = rules.factors(LinalgKind::lu, a);
  const Matrices it = matrices_of(a);
  const auto of_rows = [&](ir::Combiner combiner, Value x) {
    return add_node(op::Reduce{combiner, {std::ssize(it.stack) + 1}, /*keepdims=*/true}, {x});
  };
  const double epsilon = real_type(a.dtype()) == DType::f32
                             ? std::numeric_limits<float>::epsilon()
                             : std::numeric_limits<double>::epsilon();
  const Value on_diagonal = equal(below_diagonal(a), 0);
  const Value rest = of_rows(ir::Combiner::max, select(below_diagonal(a) < 0, abs(lu[0]), 0));
  Value pivots = as_column(diagonal_of(lu[0]));
  pivots = pivots + select(equal(pivots, 0), cast(rest * epsilon, a.dtype()), 0);

  const Value unit = select(on_diagonal, 1, lu[0] / select(equal(pivots, 0), 1, pivots));
  const Value others =
      of_rows(ir::Combiner::prod, select(on_diagonal, 1, matrix_transpose(pivots)));
  const Value scale = conjugate(others) * cast(reshaped(lu[2], it.each({1, 1})), a.dtype());
  const Value inverse = rules.under_upper(unit, identity(a, it.rows, it.rows));
  return unpermuted(rules.under_lower(lu[0], scale * inverse, true), lu[1]);
}

}  // namespace kiln::detail::passes::gradient
