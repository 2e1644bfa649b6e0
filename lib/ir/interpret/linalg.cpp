// Linear algebra by the textbook's algorithms, one matrix at a time. Every element type is computed
// as a complex `long double`, whose range needs no scaling, and is rounded once at the end.

#include "ir/linalg.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <ranges>

#include "ir/interpret/primitives.hpp"

namespace kiln::detail::ir::interpreter {
namespace {

using Real = long double;
using Number = std::complex<Real>;
using Kind = op::LinalgKind;

constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();
constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
constexpr int most_sweeps = 100;

struct Matrix {
  Matrix(std::int64_t rows, std::int64_t columns)
      : rows(rows), columns(columns), elements(rows * columns) {}

  /// The matrix whose elements are `element(row, column)`.
  template <class F>
  static Matrix of(std::int64_t rows, std::int64_t columns, F element) {
    Matrix result(rows, columns);
    for (std::int64_t i = 0; i < rows * columns; ++i)
      result.elements[i] = element(i / columns, i % columns);
    return result;
  }
  static Matrix identity(std::int64_t rows, std::int64_t columns) {
    return of(rows, columns, [](auto i, auto j) { return Real(i == j); });
  }

  Number& operator()(std::int64_t i, std::int64_t j) { return elements[(i * columns) + j]; }
  Number operator()(std::int64_t i, std::int64_t j) const { return elements[(i * columns) + j]; }

  [[nodiscard]] Matrix adjoint() const {
    return of(columns, rows, [&](auto i, auto j) { return conj((*this)(j, i)); });
  }
  [[nodiscard]] Matrix with_columns(const std::vector<std::int64_t>& order) const {
    return of(rows, columns, [&](auto i, auto j) { return (*this)(i, order[j]); });
  }
  /// The inner product of two columns, from row `first` down.
  [[nodiscard]] Number dot(std::int64_t p, std::int64_t q, std::int64_t first = 0) const {
    Number sum;
    for (std::int64_t i = first; i < rows; ++i) sum += conj((*this)(i, p)) * (*this)(i, q);
    return sum;
  }
  [[nodiscard]] bool is_finite() const {
    return std::ranges::all_of(elements, [](Number z) { return std::isfinite(std::abs(z)); });
  }

  std::int64_t rows, columns;
  std::vector<Number> elements;
};
using Parts = std::vector<Matrix>;

Matrix substitute(const Matrix& a, Matrix x, bool lower, bool unit_diagonal) {
  for (std::int64_t step = 0; step < a.rows; ++step) {
    const std::int64_t i = lower ? step : a.rows - 1 - step;
    for (std::int64_t j = 0; j < x.columns; ++j) {
      for (std::int64_t k = lower ? 0 : i + 1; k < (lower ? i : a.rows); ++k)
        x(i, j) -= a(i, k) * x(k, j);
      if (!unit_diagonal) x(i, j) /= a(i, i);
    }
  }
  return x;
}

Parts lu(Matrix a) {
  Matrix order = Matrix::of(a.rows, 1, [](auto i, auto) { return Real(i); });
  Matrix sign = Matrix::identity(1, 1);
  const auto size = [](Number z) { return std::abs(z.real()) + std::abs(z.imag()); };
  for (std::int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    std::int64_t pivot = k;
    for (std::int64_t i = k; i < a.rows; ++i) pivot = size(a(i, k)) > size(a(pivot, k)) ? i : pivot;
    for (std::int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(pivot, j));
    std::swap(order(k, 0), order(pivot, 0));
    if (pivot != k) sign(0, 0) *= -1;
    for (std::int64_t i = k + 1; i < a.rows; ++i) {
      if (a(k, k) != Number()) a(i, k) /= a(k, k);
      for (std::int64_t j = k + 1; j < a.columns; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return {a, order, sign};
}

Matrix solve(const Matrix& a, const Matrix& b) {
  const Parts factors = lu(a);
  const Matrix permuted = Matrix::of(b.rows, b.columns, [&](auto i, auto j) {
    return b(static_cast<std::int64_t>(factors[1](i, 0).real()), j);
  });
  return substitute(factors[0], substitute(factors[0], permuted, true, true), false, false);
}

/// Nothing if it is not positive definite.
Parts cholesky(const Matrix& a) {
  Matrix l(a.rows, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      Number rest = a(i, j);
      for (std::int64_t k = 0; k < j; ++k) rest -= l(i, k) * conj(l(j, k));
      if (i == j && !std::isgreater(rest.real(), 0)) return {};
      l(i, j) = i == j ? std::sqrt(rest.real()) : rest / l(j, j);
    }
  }
  return {l};
}

/// Householder's reflections, each of which leaves a real number on the diagonal.
Parts qr(Matrix a) {
  const std::int64_t count = std::min(a.rows, a.columns);
  std::vector<std::pair<std::vector<Number>, Number>> reflections;
  const auto reflect = [](Matrix& x, const std::vector<Number>& v, Number tau) {
    for (std::int64_t j = 0; j < x.columns; ++j) {
      Number along;
      for (std::int64_t i = 0; i < x.rows; ++i) along += conj(v[i]) * x(i, j);
      for (std::int64_t i = 0; i < x.rows; ++i) x(i, j) -= tau * v[i] * along;
    }
  };
  for (std::int64_t k = 0; k < count; ++k) {
    const Number alpha = a(k, k);
    if (a.dot(k, k, k + 1) == Number() && alpha.imag() == 0) continue;
    const Real beta = -std::copysign(std::sqrt(a.dot(k, k, k).real()), alpha.real());
    auto& [v, tau] = reflections.emplace_back(std::vector<Number>(a.rows), (beta - alpha) / beta);
    for (std::int64_t i = k; i < a.rows; ++i) v[i] = i == k ? 1 : a(i, k) / (alpha - beta);
    reflect(a, v, conj(tau));
    a(k, k) = beta;
  }
  Matrix q = Matrix::identity(a.rows, count);
  for (const auto& [v, tau] : std::views::reverse(reflections)) reflect(q, v, tau);
  return {q, Matrix::of(count, a.columns, [&](auto i, auto j) { return i <= j ? a(i, j) : 0; })};
}

/// The unitary matrix of two columns that diagonalises the Hermitian [[pp, pq], [conj(pq), qq]].
struct Rotation {
  Rotation(std::int64_t p, std::int64_t q, Real pp, Real qq, Number pq) : p(p), q(q) {
    const Real half_gap = (qq - pp) / 2;
    const Number t = pq / (half_gap + std::copysign(std::hypot(half_gap, std::abs(pq)), half_gap));
    cosine = 1 / std::sqrt(1 + norm(t));
    sine = t * cosine;
  }

  void apply(Matrix& x) const {
    for (std::int64_t i = 0; i < x.rows; ++i) {
      const Number left = x(i, p);
      x(i, p) = (cosine * left) - (conj(sine) * x(i, q));
      x(i, q) = (sine * left) + (cosine * x(i, q));
    }
  }

  std::int64_t p, q;
  Real cosine;
  Number sine;
};

/// Calls `rotate(p, q)` on each pair of n columns, again and again until it always says no.
template <class F>
void sweep(std::int64_t n, F rotate) {
  bool moved = true;
  for (int turn = 0; moved && turn < most_sweeps; ++turn) {
    moved = false;
    for (std::int64_t p = 0; p < n; ++p) {
      for (std::int64_t q = p + 1; q < n; ++q) moved |= rotate(p, q);
    }
  }
}

std::vector<std::int64_t> ascending(const Matrix& row, Real direction) {
  std::vector<std::int64_t> order(row.columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t j) { return direction * row(0, j).real(); });
  return order;
}

Parts eigh(const Matrix& lower) {
  const std::int64_t n = lower.rows;
  Matrix a = Matrix::of(n, n, [&](auto i, auto j) {
    if (i == j) return Number(lower(i, i).real());
    return i > j ? lower(i, j) : conj(lower(j, i));
  });
  if (!a.is_finite()) return {};
  Matrix v = Matrix::identity(n, n);
  sweep(n, [&](std::int64_t p, std::int64_t q) {
    if (std::abs(a(p, q)) <= epsilon * std::sqrt(std::abs(a(p, p) * a(q, q)))) return false;
    const Rotation rotation(p, q, a(p, p).real(), a(q, q).real(), a(p, q));
    rotation.apply(v);
    rotation.apply(a);
    a = a.adjoint();
    rotation.apply(a);
    a(p, q) = a(q, p) = 0;
    return true;
  });
  const Matrix values = Matrix::of(1, n, [&](auto, auto j) { return a(j, j).real(); });
  const std::vector order = ascending(values, 1);
  return {values.with_columns(order), v.with_columns(order)};
}

/// Rotations make the columns orthogonal. A QR factorisation then normalises them, and completes
/// those that are zero.
Parts svd(Matrix a) {
  if (!a.is_finite()) return {};
  if (a.rows < a.columns) {
    const Parts tall = svd(a.adjoint());
    return {tall[2].adjoint(), tall[1], tall[0].adjoint()};
  }
  const std::int64_t n = a.columns;
  Matrix v = Matrix::identity(n, n);
  sweep(n, [&](std::int64_t p, std::int64_t q) {
    const Real pp = a.dot(p, p).real();
    const Real qq = a.dot(q, q).real();
    if (pp * qq == 0 || std::abs(a.dot(p, q)) <= 16 * epsilon * std::sqrt(pp * qq)) return false;
    const Rotation rotation(p, q, pp, qq, a.dot(p, q));
    rotation.apply(a);
    rotation.apply(v);
    return true;
  });
  const Matrix s = Matrix::of(1, n, [&](auto, auto j) { return std::sqrt(a.dot(j, j).real()); });
  const std::vector order = ascending(s, -1);
  const Parts factors = qr(a.with_columns(order));
  const Matrix u = Matrix::of(a.rows, n, [&](auto i, auto j) {
    return factors[0](i, j) * std::copysign(Real(1), factors[1](j, j).real());
  });
  return {u, s.with_columns(order), v.with_columns(order).adjoint()};
}

/// Nothing if the results are all NaN.
Parts compute(const op::Linalg& function, const Parts& operands) {
  const Matrix& a = operands[0];
  switch (function.kind) {
    case Kind::solve: return {solve(a, operands[1])};
    case Kind::solve_triangular:
      return {substitute(a, operands[1], function.lower, function.unit_diagonal)};
    case Kind::lu: return lu(a);
    case Kind::cholesky: return cholesky(a);
    case Kind::qr: return qr(a);
    case Kind::eigh:
    case Kind::eigvalsh: return eigh(a);
    case Kind::svd: return svd(a);
    case Kind::svdvals: break;
  }
  const Parts all = svd(a);
  return all.empty() ? all : Parts{all[1]};
}

Matrix matrix_at(const HostTensor& tensor, const Index& in_stack) {
  const Matrices shape = Matrices::of(tensor.type.shape);
  const std::int64_t first = position_of(in_stack, shape.stack) * shape.rows * shape.columns;
  return Matrix::of(shape.rows, shape.columns, [&](auto i, auto j) {
    const Element element = tensor.at(first + (i * shape.columns) + j);
    return Number(element.real.as_double(), element.is_complex() ? element.imag.as_double() : 0);
  });
}

Element rounded(Number z, DType dtype) {
  if (is_integer(dtype)) return {Literal::integer(dtype, static_cast<std::int64_t>(z.real()))};
  const auto part = [&](Real x) {
    return Literal::floating(real_type(dtype), static_cast<double>(x));
  };
  return is_complex(dtype) ? Element{part(z.real()), part(z.imag())} : Element{part(z.real())};
}

}  // namespace

Results run(const op::Linalg& linalg, const Type& type, Operands operands) {
  Results results(linalg.results.begin(), linalg.results.end());
  const Shape stack(std::span(type.shape.begin(), type.shape.end() - core_rank(linalg.kind, 0)));
  for_each_index(stack, [&](const Index& index, std::int64_t position) {
    Parts matrices;
    for (const HostTensor* operand : operands) matrices.push_back(matrix_at(*operand, index));
    const Parts parts = compute(linalg, matrices);
    for (std::size_t r = 0; r < results.size(); ++r) {
      const std::int64_t count = results[r].type.count() / element_count(stack);
      for (std::int64_t i = 0; i < count; ++i) {
        const Number z = parts.empty() ? Number(not_a_number, not_a_number) : parts[r].elements[i];
        results[r].set((position * count) + i, rounded(z, results[r].type.dtype));
      }
    }
  });
  return results;
}

}  // namespace kiln::detail::ir::interpreter
