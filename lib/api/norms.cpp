// Norms of vectors and matrices, whose steps stay in range wherever their results do.

#include <cmath>

#include "api/composites.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "kiln/linalg.hpp"

namespace kiln::detail::ops {
namespace {

/// Blue's algorithm, as in LAPACK's `nrm2`: large, middling and small elements each have a sum of
/// squares at their own scale, so one pass is enough.
Handle euclidean_norm(const Handle& x, const Reduction& reduce) {
  const bool single = real_type(dtype(x)) == DType::f32;
  const double least = single ? 0x1p-63 : 0x1p-511;
  const double most = single ? 0x1p52 : 0x1p486;
  const double up = single ? 0x1p75 : 0x1p537;
  const double down = single ? 0x1p-76 : 0x1p-538;
  const auto root_of_squares = [&](double scale, const auto& is_included) {
    const auto square = [&](const Handle& part) {
      const Handle scaled = select(is_included(map(Op::abs, part)), part, 0) * scale;
      return scaled * scaled;
    };
    const Handle squares =
        is_complex(dtype(x)) ? square(map(Op::real, x)) + square(map(Op::imag, x)) : square(x);
    return map(Op::sqrt, reduce(ir::Combiner::sum, squares)) * (1 / scale);
  };
  const Handle large = root_of_squares(down, [&](const Handle& size) { return size > most; });
  const Handle small = root_of_squares(up, [&](const Handle& size) { return size < least; });
  const Handle middling =
      root_of_squares(1, [&](const Handle& size) { return ~((size > most) | (size < least)); });
  const Handle all = map(Op::hypot, large, map(Op::hypot, middling, small));
  return composite({ir::CompositeKind::euclidean_norm, reduce.axes}, x,
                   select(isnan(middling), middling, all));
}

/// The largest of some magnitudes, which is 0 if there are none, or the least.
Handle extreme_size(const Handle& sizes, const Reduction& reduce, bool largest) {
  if (largest && reduce.length == 0) return reduce(ir::Combiner::sum, sizes);
  reduce.require_elements();
  return reduce(largest ? ir::Combiner::max : ir::Combiner::min, sizes);
}

/// Each magnitude is divided by the one whose power is the largest.
Handle power_norm(const Handle& sizes, double order, const Reduction& reduce) {
  const Handle peak = extreme_size(sizes, reduce, order > 0 || reduce.length == 0);
  const Handle unit = composite({ir::CompositeKind::stop_gradient}, peak,
                                select((peak > 0) & (peak < infinity), peak, 1));
  const auto to_the = [&](const Handle& x, double exponent) {
    return map(Op::pow, x, scalar(exponent, dtype(x)));
  };
  const Handle total = reduce(ir::Combiner::sum, to_the(sizes / unit, order));
  // Under an order of 1 the root is a power, which alone may be out of range.
  const auto scaled_root = [&](const Handle& x) {
    if (std::abs(order) >= 1) return to_the(x, 1 / order) * unit;
    const Handle half = to_the(x, 0.5 / order);
    return half * unit * half;
  };
  if (order < 0) return scaled_root(total);
  // The root's slope is infinite at zero, where the norm has a kink.
  const Handle vanishes = equal(total, 0);
  return select(vanishes, 0, scaled_root(select(vanishes, 1, total)));
}

Handle kept_norm(const Handle& x, double order, const Reduction& reduce) {
  if (order == 2) return euclidean_norm(x, reduce);
  const Handle sizes = map(Op::abs, x);
  if (order == 0) return reduce(ir::Combiner::sum, cast(differ(sizes, 0), dtype(sizes)));
  if (order == 1) return reduce(ir::Combiner::sum, sizes);
  if (std::isinf(order)) return extreme_size(sizes, reduce, order > 0);
  return power_norm(sizes, order, reduce);
}

Shape matrix_norm_shape(const Handle& a, ReduceOptions options) {
  return Reduction("matrix_norm", a, {-2, -1}, options.keepdims).result;
}

}  // namespace

Handle vector_norm(std::string_view name, const Handle& x, double order, const AxesOrAll& axes,
                   ReduceOptions options) {
  if (std::isnan(order)) fail<ValueError>("{}: the order is NaN", name);
  const Reduction reduce(name, x, axes, /*keep=*/true);
  return reshaped(kept_norm(cast(x, precise_type(dtype(x))), order, reduce),
                  Reduction(name, x, axes, options.keepdims).result);
}

Handle matrix_norm(const Handle& a, double order, ReduceOptions options) {
  const Shape extents = matrix_norm_shape(a, options);
  const double kind = std::abs(order);
  if (kind != 1 && kind != 2 && kind != infinity)
    fail<ValueError>("matrix_norm: the order {} is none of 1, 2, infinity and their negatives",
                     order);
  const Handle sizes =
      kind == 2 ? svdvals(a) : vector_norm("matrix_norm", a, 1, kind == 1 ? -2 : -1, {});
  return reshaped(vector_norm("matrix_norm", sizes, order * infinity, -1, {}), extents);
}

Handle matrix_norm(const Handle& a, std::string_view order, ReduceOptions options) {
  const Shape extents = matrix_norm_shape(a, options);
  if (order == "fro") return vector_norm("matrix_norm", a, 2, {-2, -1}, options);
  if (order != "nuc")
    fail<ValueError>(R"(matrix_norm: the order "{}" is neither "fro" nor "nuc")", order);
  return reshaped(sum(svdvals(a), -1), extents);
}

}  // namespace kiln::detail::ops
