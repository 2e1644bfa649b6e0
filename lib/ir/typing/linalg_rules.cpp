// The rules for solving and factorising matrices.

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "ir/linalg.hpp"
#include "ir/typing/rules.hpp"

namespace kiln::detail::ir {
namespace {

using Kind = op::LinalgKind;
using typing::require;

Matrices matrices_in(const Type& type) {
  require(type.shape.size() >= 2, "takes matrices in the last two axes, not {}", type);
  return Matrices::of(type.shape);
}

Type solution_of(const Type& a, const Type& b) {
  require(b.dtype == a.dtype, "{} and {} must have the same element type", a, b);
  Matrices x = matrices_in(b);
  require(x.rows == a.shape.back(), "the matrices of {} and {} must have equally many rows", a, b);
  const std::optional<Shape> stack = broadcast_shapes(Matrices::of(a.shape).stack, x.stack);
  require(stack.has_value(), "the stacks of {} and {} do not broadcast", a, b);
  x.stack = *stack;
  return {a.dtype, x.each({x.rows, x.columns})};
}

std::vector<Type> results_of(Kind kind, std::span<const Type> operands) {
  const Type& a = operands[0];
  const Matrices it = matrices_in(a);
  const bool any_shape =
      kind == Kind::lu || kind == Kind::qr || kind == Kind::svd || kind == Kind::svdvals;
  require(any_shape || it.rows == it.columns, "takes square matrices, not {}", a);
  require(std::max(it.rows, it.columns) <= std::numeric_limits<std::int32_t>::max(),
          "the matrices of {} have too long a side", a);
  const Type left{a.dtype, it.each({it.rows, it.shorter()})};
  const Type values{real_type(a.dtype), it.each({it.shorter()})};
  const Type right{a.dtype, it.each({it.shorter(), it.columns})};
  switch (kind) {
    case Kind::solve:
    case Kind::solve_triangular: return {solution_of(a, operands[1])};
    case Kind::lu: return {a, {DType::i32, it.each({it.rows})}, {real_type(a.dtype), it.stack}};
    case Kind::cholesky: return {a};
    case Kind::qr: return {left, right};
    case Kind::eigh: return {values, a};
    case Kind::svd: return {left, values, right};
    case Kind::eigvalsh:
    case Kind::svdvals: return {values};
  }
  fail<ValueError>("no function of matrices has the number {}", static_cast<int>(kind));
}

}  // namespace

Matrices Matrices::of(const Shape& shape) {
  return {Shape(std::span(shape.begin(), shape.end() - 2)), shape[shape.size() - 2], shape.back()};
}

Shape Matrices::each(std::initializer_list<std::int64_t> extents) const {
  Shape shape = stack;
  for (const std::int64_t extent : extents) shape.push_back(extent);
  return shape;
}

op::Linalg linalg(op::Linalg function, std::span<const Type> operands) {
  const std::size_t count = is_solver(function.kind) ? 2 : 1;
  require(operands.size() == count, "takes {} operand{}, not {}", count, count == 1 ? "" : "s",
          operands.size());
  const DType part = real_type(operands[0].dtype);
  require(part == DType::f32 || part == DType::f64, "takes f32, f64, c64 or c128, not {}",
          name_of(operands[0].dtype));
  require(function.kind == Kind::solve_triangular || !(function.lower || function.unit_diagonal),
          "only `linalg.solve_triangular` has `lower` and `unit_diagonal`");
  function.results = results_of(function.kind, operands);
  for (const Type& type : function.results) typing::check_size(type);
  return function;
}

std::size_t core_rank(Kind kind, std::size_t result) {
  switch (kind) {
    case Kind::lu: return 2 - result;
    case Kind::svd: return result == 1 ? 1 : 2;
    case Kind::eigh:
    case Kind::eigvalsh:
    case Kind::svdvals: return result + 1;
    default: return 2;
  }
}

namespace typing {

Type rule(const Use& use, const op::Linalg& linalg) {
  std::vector<Type> operands;
  operands.reserve(use.size());
  for (std::size_t i = 0; i < use.size(); ++i) operands.push_back(use[i]);
  const std::vector<Type> results = ir::linalg(linalg, operands).results;
  require(results == linalg.results, "its results must be ({})", fmt::join(results, ", "));
  return results.front();
}

}  // namespace typing
}  // namespace kiln::detail::ir
