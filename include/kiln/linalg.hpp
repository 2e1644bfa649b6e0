#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "kiln/detail/precise_types.hpp"
#include "kiln/detail/wrap.hpp"
#include "kiln/products.hpp"
#include "kiln/reduce.hpp"

// Each function takes stacks of matrices in the last two axes. Integers are computed as `double`,
// and 16-bit floats as `float`. A matrix for which a function fails has infinities or NaNs in its
// own results, and leaves the rest of its stack right.

namespace kiln {
namespace linalg {

/// The options of `solve_triangular`.
struct TriangularOptions {
  /// Whether the lower triangle is read, and not the upper one.
  bool lower = false;
  /// Whether the diagonal is taken to be ones, and not read.
  bool unit_diagonal = false;
};

/// The options of `pinv`, `lstsq` and `matrix_rank`.
struct RankOptions {
  /// A singular value of at most this share of the largest counts as zero. By default it is the
  /// longer side times the type's epsilon.
  std::optional<double> rtol = std::nullopt;
};

}  // namespace linalg

namespace detail {

template <class... Xs>
using precise_t = element_t<precise_type(dtype_of<product_t<Xs...>>)>;

namespace ops {

[[nodiscard]] KILN_API Handle solve(const Handle& a, const Handle& b);
[[nodiscard]] KILN_API Handle solve_triangular(const Handle& a, const Handle& b,
                                               linalg::TriangularOptions options);
[[nodiscard]] KILN_API Handle inv(const Handle& a);
[[nodiscard]] KILN_API Handle det(const Handle& a);
[[nodiscard]] KILN_API std::vector<Handle> slogdet(const Handle& a);
[[nodiscard]] KILN_API Handle matrix_power(const Handle& a, std::int64_t n);
[[nodiscard]] KILN_API Handle cholesky(const Handle& a);
[[nodiscard]] KILN_API std::vector<Handle> lu(const Handle& a);
[[nodiscard]] KILN_API std::vector<Handle> qr(const Handle& a);
[[nodiscard]] KILN_API std::vector<Handle> eigh(const Handle& a);
[[nodiscard]] KILN_API Handle eigvalsh(const Handle& a);
[[nodiscard]] KILN_API std::vector<Handle> svd(const Handle& a);
[[nodiscard]] KILN_API Handle svdvals(const Handle& a);
[[nodiscard]] KILN_API Handle pinv(const Handle& a, linalg::RankOptions options);
[[nodiscard]] KILN_API Handle lstsq(const Handle& a, const Handle& b, linalg::RankOptions options);
[[nodiscard]] KILN_API Handle matrix_rank(const Handle& a, linalg::RankOptions options);
[[nodiscard]] KILN_API Handle vector_norm(std::string_view name, const Handle& x, double order,
                                          const AxesOrAll& axes, ReduceOptions options);
[[nodiscard]] KILN_API Handle matrix_norm(const Handle& a, double order, ReduceOptions options);
[[nodiscard]] KILN_API Handle matrix_norm(const Handle& a, std::string_view order,
                                          ReduceOptions options);

}  // namespace ops
}  // namespace detail

namespace linalg {

/// The x with `a x = b`, by elimination with partial pivoting. `b` is a vector only if it has rank
/// 1, and the stacks broadcast.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto solve(const A& a, const B& b) {
  return detail::wrap<detail::precise_t<A, B>>(
      detail::ops::solve(detail::handle_of(a), detail::handle_of(b)));
}

/// As `solve`, for one triangle of `a`. The other is not read.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto solve_triangular(const A& a, const B& b, TriangularOptions options = {}) {
  return detail::wrap<detail::precise_t<A, B>>(
      detail::ops::solve_triangular(detail::handle_of(a), detail::handle_of(b), options));
}

/// The inverse. `solve` is faster and more accurate than a product with it.
template <TensorLike A>
[[nodiscard]] auto inv(const A& a) {
  return detail::wrap<detail::precise_t<A>>(detail::ops::inv(detail::handle_of(a)));
}

/// The determinant.
template <TensorLike A>
[[nodiscard]] auto det(const A& a) {
  return detail::wrap<detail::precise_t<A>>(detail::ops::det(detail::handle_of(a)));
}

/// (sign, logarithm of the magnitude) of the determinant; (0, -inf) for a singular matrix.
template <TensorLike A>
[[nodiscard]] auto slogdet(const A& a) {
  return detail::wrap_all<detail::precise_t<A>, detail::precise_real_t<A>>(
      detail::ops::slogdet(detail::handle_of(a)));
}

/// The product of `n` copies of `a`, or of its inverse if `n` is negative, in the type of `a`.
/// Throws `ValueError` for a negative power of integers.
template <TensorLike A>
[[nodiscard]] Tensor<value_t<A>> matrix_power(const A& a, detail::Integer n) {
  return detail::wrap<value_t<A>>(detail::ops::matrix_power(detail::handle_of(a), n));
}

/// The lower triangular l with `a = l lᴴ`, from the lower triangle of a positive definite `a`.
template <TensorLike A>
[[nodiscard]] auto cholesky(const A& a) {
  return detail::wrap<detail::precise_t<A>>(detail::ops::cholesky(detail::handle_of(a)));
}

/// (p, l, u) with `a = p l u`: a permutation, a lower triangle with ones on its diagonal, and an
/// upper triangle.
template <TensorLike A>
[[nodiscard]] auto lu(const A& a) {
  using T = detail::precise_t<A>;
  return detail::wrap_all<T, T, T>(detail::ops::lu(detail::handle_of(a)));
}

/// The reduced (q, r) with `a = q r`: orthonormal columns, and an upper triangle.
template <TensorLike A>
[[nodiscard]] auto qr(const A& a) {
  using T = detail::precise_t<A>;
  return detail::wrap_all<T, T>(detail::ops::qr(detail::handle_of(a)));
}

/// (ascending eigenvalues, orthonormal eigenvectors as columns) of a Hermitian matrix, from its
/// lower triangle.
template <TensorLike A>
[[nodiscard]] auto eigh(const A& a) {
  return detail::wrap_all<detail::precise_real_t<A>, detail::precise_t<A>>(
      detail::ops::eigh(detail::handle_of(a)));
}

/// The eigenvalues of `eigh` alone.
template <TensorLike A>
[[nodiscard]] auto eigvalsh(const A& a) {
  return detail::wrap<detail::precise_real_t<A>>(detail::ops::eigvalsh(detail::handle_of(a)));
}

/// The reduced (u, descending s, vh) with `a = u diag(s) vh`.
template <TensorLike A>
[[nodiscard]] auto svd(const A& a) {
  using T = detail::precise_t<A>;
  return detail::wrap_all<T, detail::precise_real_t<A>, T>(detail::ops::svd(detail::handle_of(a)));
}

/// The singular values of `svd` alone.
template <TensorLike A>
[[nodiscard]] auto svdvals(const A& a) {
  return detail::wrap<detail::precise_real_t<A>>(detail::ops::svdvals(detail::handle_of(a)));
}

/// The Moore-Penrose pseudo-inverse.
template <TensorLike A>
[[nodiscard]] auto pinv(const A& a, RankOptions options = {}) {
  return detail::wrap<detail::precise_t<A>>(detail::ops::pinv(detail::handle_of(a), options));
}

/// Of the x that minimise the norm of `a x - b`, the shortest. `b` is as for `solve`.
template <TensorLike A, TensorLike B>
[[nodiscard]] auto lstsq(const A& a, const B& b, RankOptions options = {}) {
  return detail::wrap<detail::precise_t<A, B>>(
      detail::ops::lstsq(detail::handle_of(a), detail::handle_of(b), options));
}

/// How many singular values do not count as zero.
template <TensorLike A>
[[nodiscard]] Tensor<std::int64_t> matrix_rank(const A& a, RankOptions options = {}) {
  return detail::wrap<std::int64_t>(detail::ops::matrix_rank(detail::handle_of(a), options));
}

/// The Euclidean norm over some axes. No step overflows or underflows unless the result does.
template <TensorLike X>
[[nodiscard]] auto norm(const X& x, const detail::AxesOrAll& axes = all_axes,
                        ReduceOptions options = {}) {
  return detail::wrap<detail::precise_real_t<X>>(
      detail::ops::vector_norm("norm", detail::handle_of(x), 2, axes, options));
}
template <int = 0>
void norm(detail::Anything, const detail::AxesOrAll&, detail::BareKeepdims);

/// The p-norm over some axes. An order of 0 counts the elements that are not zero, and an infinite
/// one gives the largest or the least magnitude.
template <TensorLike X>
[[nodiscard]] auto vector_norm(const X& x, double order = 2,
                               const detail::AxesOrAll& axes = all_axes,
                               ReduceOptions options = {}) {
  return detail::wrap<detail::precise_real_t<X>>(
      detail::ops::vector_norm("vector_norm", detail::handle_of(x), order, axes, options));
}
template <int = 0>
void vector_norm(detail::Anything, detail::Anything, const detail::AxesOrAll&,
                 detail::BareKeepdims);

/// The Frobenius norm (`"fro"`), or the sum of the singular values (`"nuc"`).
template <TensorLike A>
[[nodiscard]] auto matrix_norm(const A& a, std::string_view order = "fro",
                               ReduceOptions options = {}) {
  return detail::wrap<detail::precise_real_t<A>>(
      detail::ops::matrix_norm(detail::handle_of(a), order, options));
}
/// The largest sum of magnitudes in a column (1) or in a row (infinity), or the largest singular
/// value (2). The negative orders give the least.
template <TensorLike A>
[[nodiscard]] auto matrix_norm(const A& a, double order, ReduceOptions options = {}) {
  return detail::wrap<detail::precise_real_t<A>>(
      detail::ops::matrix_norm(detail::handle_of(a), order, options));
}
template <int = 0>
void matrix_norm(detail::Anything, detail::Anything, detail::BareKeepdims);

}  // namespace linalg
}  // namespace kiln
