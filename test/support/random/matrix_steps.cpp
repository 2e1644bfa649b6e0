// The steps that transform signals and factorise matrices, and the bounds of their results.

#include <algorithm>

#include "ir/linalg.hpp"
#include "kiln/detail/promotion.hpp"
#include "support/random/bounds.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace ir;
using op::FourierKind;
using op::LinalgKind;

/// x in a type that these steps take, with zeros for the elements that are above `most` or NaN.
NodeId bounded(Generator& g, NodeId x, std::int64_t most) {
  x = g.cast(x, g.dtype_where(g.dtype(x), [](DType t) { return t >= DType::f32; }));
  const NodeId is_small =
      g.map(ScalarOp::le, {g.map(ScalarOp::abs, {x}), g.constant(real_type(g.dtype(x)), most)});
  return g.map(ScalarOp::select, {is_small, x, g.constant(g.dtype(x), 0)});
}

/// The largest magnitude among some elements, and the largest bound. Not finite if one is not.
struct Extent {
  Extent(const Expected& x, std::int64_t first, std::int64_t count) {
    for (std::int64_t i = first; i < first + count; ++i) {
      const double own = std::abs(number(x.value.at(i)));
      size = std::isfinite(own) ? std::max(size, own) : unknown;
      slack = std::max(slack, x.slack_at(i));
    }
  }
  explicit Extent(const Expected& x) : Extent(x, 0, x.value.type.count()) {}

  double size = 0, slack = 0;
};

/// Whether each diagonal element of each square matrix is positive, near the largest element, and
/// over twice the rest of its row and of its column. No pivot then moves, and the condition number
/// is below 12.
bool is_dominant(const Expected& a) {
  const std::int64_t n = a.value.type.shape.back();
  const Extent whole(a);
  if (a.value.type.shape[-2] != n || !std::isless(whole.slack, whole.size / 1e4)) return false;
  for (std::int64_t row = 0; row < a.value.type.count() / n; ++row) {
    const std::int64_t i = row % n, corner = (row - i) * n;
    const auto at = [&](std::int64_t p, std::int64_t q) {
      return number(a.value.at(corner + (p * n) + q));
    };
    double rest = 0;
    for (std::int64_t j = 0; j < n; ++j)
      rest += j == i ? 0 : std::max(std::abs(at(i, j)), std::abs(at(j, i)));
    if (at(i, i).real() < std::max(2 * rest, whole.size / 4)) return false;
  }
  return true;
}

/// QR leaves a column alone if it is zero below the diagonal, and otherwise changes its sign. That
/// is sure only for the first column, and the last of a real matrix.
bool reflects_surely(const Expected& a) {
  const std::int64_t n = a.value.type.shape.back();
  if (n > 2 || is_complex(a.value.type.dtype)) return false;
  for (std::int64_t i = 2; n == 2 && i < a.value.type.count(); i += 4) {
    const double size = std::abs(number(a.value.at(i)));
    if (size + a.slack_at(i) != 0 && size < 1e-6 + a.slack_at(i)) return false;
  }
  return true;
}

}  // namespace

NodeId steps::fourier(Generator& g, NodeId x) {
  x = g.with_axis(x);
  const std::int64_t axis = g.axis_of(x);
  const std::int64_t extent = g.shape(x)[axis];
  // The interpreter takes quadratic time for a prime.
  if (extent == 0 || extent * g.type(x).count() > 2'000'000) return x;
  x = bounded(g, x, 1000);
  if (!is_complex(g.dtype(x))) {
    x = g.add(op::Fourier{FourierKind::real_forward, axis}, {x});
    if (!g.has("complex")) return g.map(ScalarOp::real, {x});
    if (g.percent(60)) return x;
    x = g.map(ScalarOp::mul, {x, bounded(g, g.partner(g.dtype(x), g.shape(x)), 1000)});
  }
  if (g.percent(60))
    return g.add(op::Fourier{g.pick({FourierKind::forward, FourierKind::backward}), axis}, {x});
  Shape shape = g.shape(x);
  shape[axis] = std::max<std::int64_t>((2 * shape[axis]) - g.between(1, 2), 1);
  return g.add(op::Fourier{FourierKind::real_backward, axis}, {x},
               Type{real_type(g.dtype(x)), shape});
}

NodeId steps::linalg(Generator& g, NodeId x) {
  const std::int64_t n = g.pick({1, 2, 2, 3, 3, 4, 6, 17});
  const std::int64_t count =
      std::clamp<std::int64_t>(g.type(x).count() / (n * n), 1, n > 4 ? 3 : 300);
  if (g.type(x).count() >= count * n * n) {
    x = g.view(op::Slice{{0}, {1}}, g.view(op::Reshape{}, x, {g.type(x).count()}), {count * n * n});
    x = g.view(op::Reshape{}, x, {count, n, n});
  } else {
    x = g.value({g.dtype(x), {n, n}});
  }
  x = bounded(g, x, 4);
  const DType dtype = g.dtype(x);
  const NodeId on_diagonal = g.map(
      ScalarOp::eq, {iota_along(g, DType::i32, {n, n}, 0), iota_along(g, DType::i32, {n, n}, 1)});
  std::vector operands{g.map(
      ScalarOp::select, {on_diagonal, g.map(ScalarOp::add, {x, g.constant(dtype, 9 * n)}), x})};

  op::Linalg function{static_cast<LinalgKind>(g.below(static_cast<int>(LinalgKind::svdvals) + 1))};
  if (function.kind == LinalgKind::solve_triangular) function.lower = g.percent(50);
  if (is_solver(function.kind)) {
    const Shape sides =
        g.percent(50) ? Shape{count, n, g.between(1, 3)} : Shape{n, g.pick({1, 100})};
    operands.push_back(bounded(g, g.value({dtype, sides}), 1000));
  }
  std::vector<Type> types;
  types.reserve(operands.size());
  for (const NodeId operand : operands) types.push_back(g.type(operand));
  return g.tuple(ir::linalg(function, types), operands);
}

// Each result is a sum of a row's elements with factors of magnitude 1, or 2 for a mirrored one.
Slack fourier_slack(const Node& node, const Expected& x) {
  const std::int64_t axis = node.as<op::Fourier>()->axis;
  const Precision p(node.type.dtype);
  const std::int64_t taken = x.value.type.shape[axis], given = node.type.shape[axis];
  const std::int64_t inner = row_major_strides(node.type.shape)[axis];
  const auto n = static_cast<double>(std::max(taken, given));
  Slack slack(node.type.count());
  for (std::int64_t row = 0; row < std::ssize(slack) / given; ++row) {
    const auto at = [&](std::int64_t extent, std::int64_t j) {
      return (((row / inner * extent) + j) * inner) + (row % inner);
    };
    double size = 0, inherited = 0;
    for (std::int64_t j = 0; j < taken; ++j) {
      size += std::abs(number(x.value.at(at(taken, j))));
      inherited += x.slack_at(at(taken, j));
    }
    const double rounding =
        16 * (std::log2(n) + 4) * (((size + inherited) * p.epsilon) + (n * p.least_normal));
    const bool is_in_range = 64 * n * n * (size + inherited) < p.greatest;
    for (std::int64_t k = 0; k < given; ++k)
      slack[at(given, k)] = is_in_range ? (4 * inherited) + rounding : unknown;
  }
  return slack;
}

// The algorithms are backward stable, so on well-conditioned matrices each result is within a
// modest multiple of the relative errors of the operands. The signs of vectors are open.
Slack linalg_slack(const Node& node, Operands operands, const Expected& result) {
  const auto& function = *node.as<op::Linalg>();
  const Type& type = result.value.type;
  const auto all = [&](double slack) { return Slack(type.count(), slack); };
  if (type.count() == 0) return {};
  const bool is_vectors =
      function.kind > LinalgKind::qr && type.shape.size() == operands[0]->value.type.shape.size();
  if (is_vectors || function.unit_diagonal || !is_dominant(*operands[0])) return all(unknown);
  if (function.kind == LinalgKind::qr && !reflects_surely(*operands[0])) return all(unknown);
  if (is_integer(type.dtype)) return {};

  const Precision p(type.dtype);
  const auto n = static_cast<double>(operands[0]->value.type.shape.back());
  const Extent a(*operands[0]);
  double size = Extent(result).size, inherited = size * a.slack / a.size;
  if (is_solver(function.kind)) {
    const Extent b(*operands[1]);
    size += b.size / a.size;
    inherited += b.slack / a.size;
  }
  const bool is_in_range = size < 1e15 && a.size < 1e15 && a.size > 1e-15 && inherited < 1e15;
  return all(is_in_range
                 ? 64 * n * (inherited + (size * p.epsilon) + (p.least_normal * (1 + (1 / a.size))))
                 : unknown);
}

}  // namespace kiln::test
