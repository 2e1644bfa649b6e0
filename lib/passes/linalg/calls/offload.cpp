// Decides who computes each function of matrices. Small matrices stay in the graph, and fuse. Large
// ones go to a library, unless a GPU's threads would be done sooner, or there is no library. A
// library wants column-major operands that it may overwrite, reports failure in a status, and must
// not be given a NaN to iterate on. All of that is ordinary work on tensors, so it is added to the
// graph around the call, where it fuses with its neighbours.

#include "passes/linalg/calls/offload.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "ir/builder/matrices.hpp"
#include "ir/support.hpp"
#include "passes/linalg/problem.hpp"
#include "passes/linalg/scaling.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::Matrices;
using ir::op::Linalg;
using ir::op::LinalgProvider;
using linalg::Problem;
using Kind = ir::op::LinalgKind;

std::vector<ir::Type> types_of(const Values& values) {
  std::vector<ir::Type> types;
  for (const Value x : values) types.push_back({x.dtype(), shape_of(x)});
  return types;
}

/// The type of the same matrices in column-major order.
ir::Type column_major(ir::Type type) {
  std::swap(type.shape[-1], type.shape[-2]);
  return type;
}

/// `x` for each matrix where `is_valid`, which has the stack's shape, and elsewhere NaN.
Value or_nan(Value is_valid, Value x) {
  Shape shape = shape_of(is_valid);
  while (shape.size() < shape_of(x).size()) shape.push_back(1);
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Value part = ir::Builder<Value>::constant(x, nan, real_type(x.dtype()));
  return select(reshaped(is_valid, shape), x, is_complex(x.dtype()) ? complex(part, part) : part);
}

/// With no rows or no columns, only `lu` has anything to give.
Values without_elements(const Linalg& function, Value peer) {
  Values results;
  for (const ir::Type& type : function.results) {
    const Value filler = type.dtype == DType::i32 && type.count() > 0
                             ? positions(*peer.graph, DType::i32, {type.shape.back()})
                             : ir::Builder<Value>::constant(peer, 1, type.dtype);
    results.push_back(broadcast(filler, type.shape));
  }
  return results;
}

/// Whether a GPU's threads, each waiting on memory, finish a stack before a library would. That
/// takes the matrices one after another, with many launches or with copies for each.
bool threads_beat_library(const Problem& problem, const ir::Target& target) {
  if (!target.is_gpu()) return false;
  constexpr double library_operations_per_ns = 1000;
  constexpr double loads_in_flight = 16;
  const auto count = static_cast<double>(problem.count);
  const double waves = std::ceil(count / (target.processors * 256.0));
  const double launches = problem.iterates() ? 100 : 8;
  return waves * problem.operations() * target.rates.cached_load_ns / loads_in_flight <
         count * ((launches * target.rates.library_call_ns) +
                  (problem.operations() / library_operations_per_ns));
}

class Offloader {
 public:
  Offloader(const ir::Target& target, const LinalgLibraries& libraries)
      : target_(target), libraries_(libraries) {}

  Values compute(Linalg function, Values operands) const {
    function = ir::linalg(function, types_of(operands));
    const Problem problem = Problem::of(function, types_of(operands));
    if (function.results[0].count() == 0) return without_elements(function, operands[0]);
    if (problem.iterates() && problem.rows < problem.columns)
      return wide_svd(function, operands[0]);
    if (problem.fuses()) return apply_linalg(function, operands);
    if (ir::is_solver(function.kind)) {
      const Matrices x = Matrices::of(function.results[0].shape);
      const bool is_small = x.rows * x.rows <= linalg::most_fused_elements;
      if (is_small && x.stack.size() + 2 < max_rank) return {by_column(function, operands)};
      if (problem.count > 1 && ir::element_count(matrices_of(operands[0]).stack) == 1)
        return {side_by_side(function, operands)};
      for (Value& each : operands)
        each = broadcast(each, x.each({x.rows, matrices_of(each).columns}));
    }
    if (libraries_ && function.libraries && !threads_beat_library(problem, target_)) {
      if (std::optional<Values> results = in_library(function, operands)) return *results;
    }
    return results_of(
        add_node(ir::op::LinalgCall{std::string(problem.name()), function.results, function.kind,
                                    function.lower, function.unit_diagonal},
                 operands));
  }

 private:
  [[nodiscard]] Values wide_svd(const Linalg& function, Value a) const {
    Values tall = compute(function, {adjoint(a)});
    if (function.kind == Kind::svdvals) return tall;
    return {adjoint(tall[2]), tall[1], adjoint(tall[0])};
  }

  /// A small system with many right sides is a stack of systems with one.
  [[nodiscard]] Value by_column(const Linalg& solver, const Values& operands) const {
    const Matrices a = matrices_of(operands[0]);
    const Matrices x = Matrices::of(solver.results[0].shape);
    const Value columns = compute(solver, {reshaped(operands[0], a.each({1, a.rows, a.rows})),
                                           as_column(matrix_transpose(operands[1]))})[0];
    return matrix_transpose(reshaped(columns, x.each({x.columns, x.rows})));
  }

  /// One large matrix is factorised once, for the right sides of the whole stack.
  [[nodiscard]] Value side_by_side(const Linalg& solver, const Values& operands) const {
    const Matrices x = Matrices::of(solver.results[0].shape);
    const Shape columns{ir::element_count(x.stack) * x.columns, x.rows};
    const Value b = matrix_transpose(reshaped(matrix_transpose(operands[1]), columns));
    const Value all = compute(solver, {reshaped(operands[0], {x.rows, x.rows}), b})[0];
    return matrix_transpose(reshaped(matrix_transpose(all), x.each({x.columns, x.rows})));
  }

  /// What a library gives, and whether it succeeded for each matrix.
  struct Called {
    Values results;
    Value succeeded;
  };

  [[nodiscard]] std::optional<Called> call(const Linalg& function, const Values& operands,
                                           const std::vector<ir::Type>& more_results) const {
    const std::vector<ir::Type> types = types_of(operands);
    ir::op::LinalgCall wanted{
        {}, {types[0]}, function.kind, function.lower, function.unit_diagonal};
    wanted.results.insert(wanted.results.end(), more_results.begin(), more_results.end());
    wanted.results.push_back({DType::i32, matrices_of(operands[0]).stack});
    const std::optional<ir::op::LinalgCall> offered = libraries_(wanted, types);
    if (!offered) return std::nullopt;
    const Values results = results_of(add_node(*offered, operands));
    return Called{results, equal(results[wanted.results.size() - 1], 0)};
  }

  [[nodiscard]] std::optional<Values> in_library(const Linalg& function,
                                                 const Values& operands) const {
    const Value a = operands[0];
    const Value by_columns = matrix_transpose(a);
    const Matrices it = matrices_of(a);
    const std::vector<ir::Type>& types = function.results;
    std::optional<Called> made;
    const auto matrix = [&](std::size_t i) { return matrix_transpose(made->results[i]); };
    switch (function.kind) {
      case Kind::solve:
        made =
            call(function, {by_columns, matrix_transpose(operands[1])}, {column_major(types[0])});
        if (!made) break;
        return Values{or_nan(made->succeeded, matrix(1))};
      case Kind::solve_triangular:
        made = call(function, {matrix_transpose(operands[1]), by_columns}, {});
        if (!made) break;
        return Values{matrix(0)};
      case Kind::lu:
        made = call(function, {by_columns}, {types[1], types[2]});
        if (!made) break;
        return Values{matrix(0), made->results[1], made->results[2]};
      case Kind::cholesky:
        made = call(function, {by_columns}, {});
        if (!made) break;
        return Values{or_nan(made->succeeded, select(below_diagonal(a) < 0, 0, matrix(0)))};
      case Kind::qr: {
        made = call(function, {by_columns}, {column_major(types[0])});
        if (!made) break;
        const Value r = rows_of(matrix(0), 0, it.shorter());
        return Values{matrix(1), select(below_diagonal(r) > 0, 0, r)};
      }
      default: return iterated_in_library(function, a);
    }
    return std::nullopt;
  }

  /// The library sees a matrix scaled to about 1, or zeros in place of one that is not finite.
  [[nodiscard]] std::optional<Values> iterated_in_library(const Linalg& function, Value a) const {
    const bool hermitian = function.kind == Kind::eigh || function.kind == Kind::eigvalsh;
    if (hermitian) {
      const Value diagonal = is_complex(a.dtype()) ? complex(real(a), 0) : a;
      a = select(below_diagonal(a) > 0, a, select(below_diagonal(a) < 0, 0, diagonal));
    }
    const Matrices it = matrices_of(a);
    const Value peak = peak_of(a);
    const Value is_finite = peak < std::numeric_limits<double>::infinity();
    const auto [down, up] = linalg::scaling_for(peak);
    std::vector<ir::Type> more{{peak.dtype(), it.each({it.shorter()})}};
    if (function.kind == Kind::svd)
      more.insert(more.end(),
                  {column_major(function.results[0]), column_major(function.results[2])});
    const std::optional<Called> made =
        call(function, {matrix_transpose(select(is_finite, a * cast(down, a.dtype()), 0))}, more);
    if (!made) return std::nullopt;

    const Value is_valid = made->succeeded & reshaped(is_finite, it.stack);
    const Value values = or_nan(is_valid, made->results[1] * reshaped(up, it.each({1})));
    const auto matrix = [&](int i) { return or_nan(is_valid, matrix_transpose(made->results[i])); };
    if (function.kind == Kind::eigh) return Values{values, matrix(0)};
    if (function.kind == Kind::svd) return Values{matrix(2), values, matrix(3)};
    return Values{values};
  }

  const ir::Target& target_;
  const LinalgLibraries& libraries_;
};

}  // namespace

ir::Graph offload_linalg(ir::Graph graph, const ir::Target& target,
                         const LinalgLibraries& libraries) {
  if (std::ranges::none_of(graph.nodes, &ir::Node::is<Linalg>)) return graph;
  const Offloader offloader(target, libraries);
  // Each tuple is copied as it is, and dies once its results have been replaced.
  std::map<ir::NodeId, Values> replacements;
  return rewrite(graph, [&](ir::Graph& out, const ir::Node& node) -> std::optional<ir::NodeId> {
    const auto* result = node.as<ir::op::Result>();
    if (result == nullptr || !out[node.operands[0]].is<Linalg>()) return std::nullopt;
    const auto [entry, is_new] = replacements.try_emplace(node.operands[0]);
    if (is_new) {
      const ir::Node tuple = out[node.operands[0]];
      Values operands;
      for (const ir::NodeId operand : tuple.operands) operands.push_back({&out, operand});
      entry->second = offloader.compute(*tuple.as<Linalg>(), operands);
    }
    return entry->second[result->index].id;
  });
}

}  // namespace kiln::detail::passes
