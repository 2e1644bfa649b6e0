#include "passes/linalg/problem.hpp"

#include <algorithm>

namespace kiln::detail::passes::linalg {
namespace {

using Kind = ir::op::LinalgKind;

/// Instructions of a routine that is written out. They bound the time to compile, and a short stack
/// would never repay much of that.
constexpr double unrolling_budget = 4000;
constexpr double budget_for_few = 500;

constexpr double typical_sweeps = 6;
constexpr double rolled_code = 400;
/// Operands in memory, and the counters of loops, make each step this much longer.
constexpr double rolled_slowdown = 3;

/// The instructions of a routine that is written out.
struct Size {
  double once = 0;
  double sweep = 0;  ///< what it repeats until it has converged
};

Size size_of(const Problem& it) {
  const auto m = static_cast<double>(it.rows);
  const auto n = static_cast<double>(it.columns);
  const auto sides = static_cast<double>(it.right_sides);
  const double k = std::min(m, n);
  const double move = it.parts();
  const double product = move * move;
  const double rotation = it.parts() == 1 ? 4 : 12;
  const double pairs = n * (n - 1) / 2;
  const double qr = (1.5 * m * n * k * product) + (6 * m * k * move) + (24 * k);
  switch (it.kind) {
    case Kind::solve:
      return {(n * n * ((n / 3) + sides) * product) + (n * n * ((2 * n / 3) + sides + 4) * move)};
    case Kind::solve_triangular: return {n * sides * ((n / 2) + 2) * product};
    case Kind::lu: return {m * n * ((k * ((product / 3) + move)) + 4)};
    case Kind::cholesky: return {(n * n * ((n / 6) + 2) * product) + (4 * n)};
    case Kind::qr: return {qr};
    case Kind::eigh: return {n * n * (n + 4) * move, pairs * ((2 * n * rotation) + 20)};
    case Kind::eigvalsh: return {4 * n * n * move, pairs * ((n * rotation) + 20)};
    case Kind::svd:
      return {qr + (n * n * (m + n) * move), pairs * (((m + n) * rotation) + (3 * m * move) + 20)};
    case Kind::svdvals: break;
  }
  return {6 * m * n * move, pairs * ((m * rotation) + (3 * m * move) + 20)};
}

Problem without_operands(const ir::op::Linalg& function) {
  const Shape& first = function.results[0].shape;
  const Shape stack(std::span(first.begin(), first.end() - ir::core_rank(function.kind, 0)));
  return {.kind = function.kind,
          .lower = function.lower,
          .unit_diagonal = function.unit_diagonal,
          .dtype = real_type(function.results[0].dtype),
          .count = ir::element_count(stack),
          .right_sides = ir::is_solver(function.kind) ? first.back() : 0};
}

}  // namespace

Problem Problem::of(const ir::op::Linalg& function, std::span<const ir::Type> operands) {
  Problem problem = without_operands(function);
  const ir::Matrices a = ir::Matrices::of(operands[0].shape);
  problem.dtype = operands[0].dtype;
  problem.rows = a.rows;
  problem.columns = a.columns;
  return problem;
}

Problem Problem::of(const ir::op::Linalg& function, std::int64_t rows, std::size_t numbers) {
  Problem problem = without_operands(function);
  problem.rows = rows;
  problem.columns = ir::is_solver(function.kind)
                        ? rows
                        : function.results[function.kind == Kind::qr ? 1 : 0].shape.back();
  if (static_cast<std::int64_t>(numbers) > rows * (problem.columns + problem.right_sides))
    problem.dtype = complex_type(problem.dtype);
  return problem;
}

std::string_view Problem::name() const {
  const std::string_view in_text = ir::name_of(ir::op::Linalg{kind});
  return in_text.substr(in_text.find('.') + 1);
}

bool Problem::fuses() const { return rows <= most_fused_elements / std::max(columns, right_sides); }

bool Problem::is_unrolled() const {
  const auto [once, sweep] = size_of(*this);
  return once + sweep <= (count < few_matrices ? budget_for_few : unrolling_budget);
}

double Problem::operations() const {
  const auto [once, sweep] = size_of(*this);
  return (once + (typical_sweeps * sweep)) * (is_unrolled() ? 1 : rolled_slowdown);
}

double Problem::code_size() const {
  const auto [once, sweep] = size_of(*this);
  const auto elements = static_cast<double>(rows * (columns + right_sides) * parts());
  return is_unrolled() ? once + sweep : rolled_code + (6 * elements);
}

}  // namespace kiln::detail::passes::linalg
