// Solvers and factorisations are primitives. The other functions of matrices are formulas of them.

#include "kiln/linalg.hpp"

#include <algorithm>
#include <cmath>

#include "api/composites.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "ir/linalg.hpp"
#include "kiln/matrices.hpp"

namespace kiln::detail::ops {
namespace {

using op::LinalgKind;

ir::Matrices require_matrices(std::string_view name, const Handle& a) {
  require_whole(name, a);
  if (rank(a) < 2)
    fail<ShapeError>("{}: the shape {} has fewer than two axes", name, to_string(shape(a)));
  return ir::Matrices::of(shape(a));
}

ir::Matrices require_square(std::string_view name, const Handle& a) {
  const ir::Matrices it = require_matrices(name, a);
  if (it.rows != it.columns)
    fail<ShapeError>("{}: the matrices of the shape {} are not square", name, to_string(shape(a)));
  return it;
}

Handle made_precise(const Handle& x) { return cast(x, precise_type(dtype(x))); }

/// Records the function on operands of one precise type, and gives its results.
std::vector<Handle> record_linalg(std::string_view name, op::Linalg function,
                                  std::vector<Handle> operands) {
  std::vector<ir::Type> types;
  types.reserve(operands.size());
  for (const Handle& operand : operands) types.push_back(runtime::type_of(operand));
  function.libraries = product_options().libraries;
  try {
    function = ir::linalg(function, types);
  } catch (const ValueError& error) {
    fail<ShapeError>("{}: {}", name, error.what());
  }
  for (const ir::Type& type : function.results) check_shape(name, type.shape);
  const Handle tuple = runtime::record(function, function.results[0], operands);
  std::vector<Handle> results;
  for (std::uint32_t i = 0; i < function.results.size(); ++i)
    results.push_back(record(op::Result{i}, function.results[i], tuple));
  return results;
}

std::vector<Handle> factors_of(std::string_view name, LinalgKind kind, const Handle& a) {
  require_matrices(name, a);
  return record_linalg(name, {kind}, {made_precise(a)});
}

/// `solver(a, b)` on matrices of one precise type, for a `b` that may be a vector.
template <class Solver>
Handle with_right_sides(std::string_view name, const Handle& a, const Handle& b, Solver solver) {
  const ir::Matrices left = require_matrices(name, a);
  require_whole(name, b);
  const Handle sides = rank(b) == 1 ? with_trailing_ones(b, 1) : b;
  if (rank(b) == 0 || shape(sides)[-2] != left.rows ||
      !ir::broadcast_shapes(left.stack, ir::Matrices::of(shape(sides)).stack)) {
    fail<ShapeError>("{}: the right sides of shape {} do not fit the matrices of shape {}", name,
                     to_string(shape(b)), to_string(shape(a)));
  }
  const DType type = precise_type(promote(dtype(a), dtype(b)));
  const Handle x = solver(cast(a, type), cast(sides, type));
  return rank(b) == 1 ? squeeze(x, -1) : x;
}

Handle solved(std::string_view name, const op::Linalg& solver, const Handle& a, const Handle& b) {
  require_square(name, a);
  return with_right_sides(name, a, b, [&](const Handle& matrices, const Handle& sides) {
    return record_linalg(name, solver, {matrices, sides})[0];
  });
}

Handle identity_beside(const Handle& peer, std::int64_t rows, std::int64_t columns, DType type) {
  return cast(equal(with_trailing_ones(iota_beside(peer, rows), 1), iota_beside(peer, columns)),
              type);
}

Handle inverse(std::string_view name, const Handle& a) {
  const std::int64_t n = require_square(name, a).rows;
  return solved(name, {}, a, identity_beside(a, n, n, precise_type(dtype(a))));
}

Handle conjugate_transpose(const Handle& x) { return matrix_transpose(conj(x)); }

/// (the pivots, the sign of their order), whose product is the determinant.
std::pair<Handle, Handle> pivots_of(std::string_view name, const Handle& a) {
  require_square(name, a);
  const std::vector factors = factors_of(name, LinalgKind::lu, a);
  return {diagonal(factors[0], 0, -2, -1), cast(factors[2], dtype(factors[0]))};
}

/// Whether each of the singular values `s` of `a` counts.
Handle is_significant(std::string_view name, const Handle& a, const Handle& s,
                      linalg::RankOptions options) {
  if (options.rtol && !std::isgreaterequal(*options.rtol, 0))
    fail<ValueError>("{}: rtol = {} is not zero or more", name, *options.rtol);
  const double epsilon = dtype(s) == DType::f32 ? 0x1p-23 : 0x1p-52;
  const auto side = static_cast<double>(std::max(shape(a)[-1], shape(a)[-2]));
  const Handle largest = sliced(s, rank(s) - 1, {.count = std::min<std::int64_t>(shape(s)[-1], 1)});
  return s > largest * scalar(options.rtol.value_or(side * epsilon), dtype(s));
}

/// The pseudo-inverse as the two factors v s⁺ and uᴴ.
struct PseudoInverse {
  PseudoInverse(std::string_view name, const Handle& a, linalg::RankOptions options) {
    const std::vector factors = factors_of(name, LinalgKind::svd, a);
    const Handle s = with_trailing_ones(factors[1], 1);
    const Handle counts = with_trailing_ones(is_significant(name, a, factors[1], options), 1);
    left = conjugate_transpose(
        on_parts(factors[2], [&](const Handle& part) { return select(counts, part / s, 0); }));
    right = conjugate_transpose(factors[0]);
    whole = composite({ir::CompositeKind::pseudo_inverse}, a, matmul(left, right));
  }

  Handle left, right, whole;
};

}  // namespace

Handle solve(const Handle& a, const Handle& b) { return solved("solve", {}, a, b); }

Handle solve_triangular(const Handle& a, const Handle& b, linalg::TriangularOptions options) {
  return solved("solve_triangular",
                {LinalgKind::solve_triangular, options.lower, options.unit_diagonal}, a, b);
}

Handle inv(const Handle& a) { return inverse("inv", a); }

Handle det(const Handle& a) {
  const auto last = static_cast<std::int64_t>(require_square("det", a).stack.size()) + 1;
  const Handle x = made_precise(a);
  const auto [pivots, parity] = pivots_of("det", x);
  return composite({ir::CompositeKind::determinant, {last - 1, last}}, x,
                   prod(pivots, -1) * parity);
}

std::vector<Handle> slogdet(const Handle& a) {
  const auto [pivots, parity] = pivots_of("slogdet", a);
  return {prod(sign(pivots), -1) * parity, sum(map(Op::log, map(Op::abs, pivots)), -1)};
}

Handle matrix_power(const Handle& a, std::int64_t n) {
  const std::int64_t side = require_square("matrix_power", a).rows;
  if (n == 0) return broadcast_to(identity_beside(a, side, side, dtype(a)), shape(a));
  if (n < 0 && kind_of(dtype(a)) < 2) {
    fail<ValueError>("matrix_power: the power {} of a matrix of {} is not one: use kl::astype", n,
                     cpp_name(dtype(a)));
  }
  Handle square = n < 0 ? inverse("matrix_power", a) : widened(a);
  Handle power;
  const auto bits = static_cast<std::uint64_t>(n);
  for (std::uint64_t left = n < 0 ? 0 - bits : bits; left != 0; left /= 2) {
    if (left % 2 == 1) power = power ? matmul(power, square) : square;
    if (left > 1) square = matmul(square, square);
  }
  return cast(std::move(power), dtype(a));
}

Handle cholesky(const Handle& a) {
  require_square("cholesky", a);
  return factors_of("cholesky", LinalgKind::cholesky, a)[0];
}

std::vector<Handle> lu(const Handle& a) {
  const std::vector factors = factors_of("lu", LinalgKind::lu, a);
  const Handle& packed = factors[0];
  const ir::Matrices it = ir::Matrices::of(shape(a));
  check_shape("lu", it.each({it.rows, it.rows}));
  const Handle row = with_trailing_ones(iota_beside(a, it.rows), 1);
  return {cast(equal(row, expand_dims(factors[1], -2)), dtype(packed)),
          tril(sliced(packed, rank(a) - 1, {.count = it.shorter()}), -1) +
              identity_beside(a, it.rows, it.shorter(), dtype(packed)),
          triu(sliced(packed, rank(a) - 2, {.count = it.shorter()}), 0)};
}

std::vector<Handle> qr(const Handle& a) { return factors_of("qr", LinalgKind::qr, a); }

std::vector<Handle> eigh(const Handle& a) {
  require_square("eigh", a);
  return factors_of("eigh", LinalgKind::eigh, a);
}

Handle eigvalsh(const Handle& a) {
  require_square("eigvalsh", a);
  return factors_of("eigvalsh", LinalgKind::eigvalsh, a)[0];
}

std::vector<Handle> svd(const Handle& a) { return factors_of("svd", LinalgKind::svd, a); }

Handle svdvals(const Handle& a) { return factors_of("svdvals", LinalgKind::svdvals, a)[0]; }

Handle pinv(const Handle& a, linalg::RankOptions options) {
  require_matrices("pinv", a);
  return PseudoInverse("pinv", made_precise(a), options).whole;
}

// A product with the whole pseudo-inverse would leave a residual that grows with the condition.
Handle lstsq(const Handle& a, const Handle& b, linalg::RankOptions options) {
  return with_right_sides("lstsq", a, b, [&](const Handle& matrices, const Handle& sides) {
    const PseudoInverse it("lstsq", matrices, options);
    return composite({ir::CompositeKind::refined}, matmul(it.whole, sides),
                     matmul(it.left, matmul(it.right, sides)));
  });
}

Handle matrix_rank(const Handle& a, linalg::RankOptions options) {
  const Handle s = factors_of("matrix_rank", LinalgKind::svdvals, a)[0];
  return count_nonzero(is_significant("matrix_rank", a, s, options), -1);
}

}  // namespace kiln::detail::ops
