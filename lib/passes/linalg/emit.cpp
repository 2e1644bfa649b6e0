// A thread, or a SIMD lane, takes a whole matrix, so the routines need no communication and use
// every lane whatever the size of the matrices. They differ only in where a matrix is kept. The
// smallest are in registers, with every loop written out. That code grows as the cube of a side, so
// larger ones are in arrays of the thread's own, under real loops. Those that are too large to fuse
// get a kernel that works in scratch buffers, where neighbouring threads have neighbouring numbers.

#include "passes/linalg/emit.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/linalg/routines.hpp"

namespace kiln::detail::passes::linalg {
namespace {

using Kind = ir::op::LinalgKind;

constexpr int threads_in_group = 32;

Results operands_for(Workspace& w, const Problem& problem) {
  Results matrices{w.matrix(problem.dtype, problem.rows, problem.columns)};
  if (ir::is_solver(problem.kind))
    matrices.push_back(w.matrix(problem.dtype, problem.rows, problem.right_sides));
  return matrices;
}

Results run(Workspace& w, const Problem& problem, const Results& operands) {
  const Matrix& a = operands[0];
  switch (problem.kind) {
    case Kind::solve: return solve(w, a, operands[1]);
    case Kind::solve_triangular:
      return solve_triangular(w, a, operands[1], problem.lower, problem.unit_diagonal);
    case Kind::lu: return lu(w, a);
    case Kind::cholesky: return cholesky(w, a);
    case Kind::qr: return qr(w, a);
    case Kind::eigh:
    case Kind::eigvalsh: return eigh(w, a, problem.kind == Kind::eigh);
    case Kind::svd:
    case Kind::svdvals: break;
  }
  return svd(w, a, problem.kind == Kind::svd);
}

}  // namespace

std::vector<kernel::Value> emit(kernel::Builder& b, const Problem& problem,
                                const std::vector<kernel::Value>& operands) {
  int lanes = 1;
  for (const kernel::Value operand : operands) lanes = std::max(lanes, b.lanes(operand));
  const Workspace::Allocator local = [&](DType dtype, std::int64_t count) {
    return Location{b.array({kernel::Space::local, dtype, count * lanes, true}), 0, lanes};
  };
  Workspace w(b, lanes, DType::i32, problem.is_unrolled() ? nullptr : local);

  const Results matrices = operands_for(w, problem);
  auto next = operands.begin();
  for (const Matrix& x : matrices) {
    for (std::int64_t i = 0; i < x.rows * x.columns; ++i) {
      Entry entry{{&b, *next++}};
      if (is_complex(x.dtype)) entry.im = {&b, *next++};
      x.set(i / x.columns, i % x.columns, entry);
    }
  }
  std::vector<kernel::Value> results;
  for (const Matrix& x : run(w, problem, matrices)) {
    for (std::int64_t i = 0; i < x.rows * x.columns; ++i) {
      const Entry entry = x(i / x.columns, i % x.columns);
      results.push_back(entry.re.id);
      if (entry.is_complex()) results.push_back(entry.im.id);
    }
  }
  return results;
}

ir::Launch launch_for(const ir::Call& call, const ir::Target& target,
                      const std::function<ir::LogicalBufferId(std::int64_t)>& temporary) {
  const auto& op = std::get<ir::op::LinalgCall>(call.operation);
  const Problem problem = Problem::of({.kind = op.kind,
                                       .lower = op.lower,
                                       .unit_diagonal = op.unit_diagonal,
                                       .results = op.results},
                                      call.operand_types);
  const int group = target.is_gpu() ? std::min(threads_in_group, target.max_group_size) : 1;
  ir::Launch launch{.groups = ceil_div(problem.count, group),
                    .schedule = "a thread to a matrix, in scratch memory",
                    .operations = problem.operations() * static_cast<double>(problem.count)};
  kernel::Builder b(group);
  launch.parameters.emplace_back(ir::Literal::integer(DType::i64, problem.count));
  const Real count{&b, b.parameter(DType::i64)};
  const Real first = cast(Real{&b, b.group_id()}, DType::i64) * group;
  const Real thread = cast(Real{&b, b.thread_id()}, DType::i64);

  const auto bind = [&](ir::LogicalBufferId buffer, DType dtype, bool written) {
    launch.buffers.push_back(buffer);
    return b.array({.element = dtype, .written = written});
  };
  Workspace w(b, 1, DType::i64, [&](DType dtype, std::int64_t numbers) {
    const std::int64_t bytes = launch.groups * group * numbers * size_of(dtype);
    return Location{bind(temporary(bytes), dtype, true), {0, (first * numbers) + thread}, group};
  });
  const auto in_buffer = [&](ir::LogicalBufferId buffer, const Matrix& like, bool written) {
    const std::int64_t numbers = like.rows * like.columns * (is_complex(like.dtype) ? 2 : 1);
    launch.bytes += static_cast<double>(problem.count * numbers * size_of(real_type(like.dtype)));
    const Location location{bind(buffer, real_type(like.dtype), written),
                            {0, (first + thread) * numbers}};
    return Matrix(w, like.dtype, like.rows, like.columns, location);
  };
  b.if_then((first + thread < count).id, [&] {
    const Results operands = operands_for(w, problem);
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands[i].fill(in_buffer(call.operands[i], operands[i], false));
    const Results results = run(w, problem, operands);
    for (std::size_t i = 0; i < results.size(); ++i)
      in_buffer(call.results[i], results[i], true).fill(results[i]);
  });
  launch.kernel = std::make_shared<const kernel::Kernel>(b.finish("matrices_" + op.name));
  return launch;
}

}  // namespace kiln::detail::passes::linalg
