#include "kiln/statistics.hpp"

#include <algorithm>
#include <limits>

#include "api/composites.hpp"
#include "api/order_statistics.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/join.hpp"
#include "kiln/matrices.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A matrix with a row for each result of the reduction.
Handle as_rows(const Handle& x, const Reduction& reduction) {
  std::vector<std::int64_t> order = axes_of(reduction.name, x, all_axes);
  std::ranges::stable_partition(
      order, [&](std::int64_t axis) { return !std::ranges::binary_search(reduction.axes, axis); });
  return reshaped(transpose(x, order), {ir::element_count(reduction.result), reduction.length});
}

/// `blend` of the two elements at and after each rank, in the working type; NaN for a row that has
/// a NaN or no element. The ranks' axes come first.
template <class Blend>
Handle between_ranks(const Handle& x, const Reduction& reduction, const Handle& ranks,
                     Blend blend) {
  const DType type = inexact_type(dtype(x));
  check_rank(reduction.name, rank(ranks) + reduction.result.size());
  const Shape extents = spliced(reduction.result, 0, 0, shape(ranks));
  if (reduction.length == 0) return full(type, extents, not_a_number);
  const Handle rows = as_rows(x, reduction);
  const auto [at, next] = order_statistics(rows, flatten(ranks));
  Handle values = blend(widened_inexact(at), widened_inexact(next));
  if (is_float(dtype(x))) values = select(any(isnan(rows), 1), not_a_number, values);
  return reshaped(cast(std::move(values), type), extents);
}

Handle divided(const Handle& x, const Handle& real) {
  return on_parts(x, [&](const Handle& part) { return part / real; });
}

/// The elements that are not NaN, in the working type.
struct Present {
  Present(std::string_view name, const Handle& x, const AxesOrAll& axes)
      : reduce(name, x, axes, /*keep=*/true),
        missing(isnan(x)),
        values(select(missing, 0, widened_inexact(x))),
        count(
            cast(reduce(Combiner::sum,
                        cast(~missing, fits(reduce.length, DType::i32) ? DType::i32 : DType::i64)),
                 real_type(dtype(values)))),
        mean(divided(reduce(Combiner::sum, values), count)) {}

  Reduction reduce;
  Handle missing, values, count, mean;
};

/// The variables of `x` and of `y` as the rows of one matrix.
Handle variables_of(std::string_view name, const Handle& x, const Handle& y, bool rowvar) {
  const DType type = inexact_type(y ? promote(dtype(x), dtype(y)) : dtype(x));
  const auto rows_of = [&](const Handle& data) {
    require_whole(name, data);
    if (rank(data) > 2)
      fail<ShapeError>("{}: the shape {} has more than two axes", name, to_string(shape(data)));
    const Handle matrix = rank(data) == 2 ? data : reshaped(data, {1, count(data)});
    return cast(rowvar || rank(data) < 2 ? matrix : transpose(matrix), type);
  };
  if (!y) return rows_of(x);
  const std::vector parts{rows_of(x), rows_of(y)};
  if (shape(parts[0])[1] != shape(parts[1])[1]) {
    fail<ShapeError>("{}: the shapes {} and {} have different numbers of observations", name,
                     to_string(shape(x)), to_string(shape(y)));
  }
  return concatenate(parts, 0);
}

/// The sums of products of the rows' distances from their means, in the working type.
Handle scatter_matrix(const Handle& variables) {
  const Handle wide = widened(variables);
  const Handle centred = wide - mean(wide, 1, {.keepdims = true});
  return matmul(centred, transpose(conj(centred)));
}

}  // namespace

Handle median(const Handle& x, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduction("median", x, axes, options.keepdims);
  const DeviceScope scope(device_of(x));
  const Handle middle = scalar((reduction.length - 1) / 2, DType::i64);
  return between_ranks(x, reduction, middle, [&](const Handle& a, const Handle& b) {
    if (reduction.length % 2 == 1) return a;
    const Handle total = a + b;
    return select(isfinite(total), total * 0.5, a * 0.5 + b * 0.5);
  });
}

Handle quantile(const Handle& x, const Term& q, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduction("quantile", x, axes, options.keepdims);
  if (q.value) {
    require_whole("quantile", q.value);
  } else if (const bool in_range = q.number.real >= 0 && q.number.real <= 1; !in_range) {
    fail<ValueError>("quantile: q = {} is not from 0 to 1", to_text(q.number));
  }
  const DeviceScope scope(device_of(x));
  const Handle fraction = convert("quantile", q, DType::f64);
  const Handle in_range = (fraction >= 0) & (fraction <= 1);
  const Handle position = select(in_range, fraction, 0) * scalar(reduction.length - 1, DType::f64);
  const Handle ranks = cast(position, DType::i64);
  const Handle weight = select(in_range, position - cast(ranks, DType::f64), not_a_number);
  return between_ranks(x, reduction, ranks, [&](const Handle& a, const Handle& b) {
    return lerp(a, b, reshaped(cast(weight, dtype(a)), {count(weight), 1}));
  });
}

Handle nanmean(const Handle& x, const AxesOrAll& axes, ReduceOptions options) {
  const Shape extents = Reduction("nanmean", x, axes, options.keepdims).result;
  return reshaped(cast(Present("nanmean", x, axes).mean, inexact_type(dtype(x))), extents);
}

Handle nanvar(const Handle& x, const AxesOrAll& axes, VarianceOptions options) {
  const Shape extents = Reduction("nanvar", x, axes, options.keepdims).result;
  const Present it("nanvar", x, axes);
  const Handle distance = select(it.missing, 0, it.values - it.mean);
  const Handle square = distance * conj(distance);
  const Handle squares =
      it.reduce(Combiner::sum, is_complex(dtype(x)) ? map(Op::real, square) : square);
  const Handle divisor = it.count - scalar(std::int64_t{options.ddof}, dtype(squares));
  const Handle variance = select(divisor > 0, squares / divisor, not_a_number);
  return reshaped(cast(variance, real_type(inexact_type(dtype(x)))), extents);
}

Handle cov(const Handle& x, const Handle& y, CovarianceOptions options) {
  const Handle variables = variables_of("cov", x, y, options.rowvar);
  const Handle sums = scatter_matrix(variables);
  const double divisor =
      static_cast<double>(shape(variables)[1]) - static_cast<double>(options.ddof);
  return squeeze(cast(divided(sums, scalar(std::max(divisor, 0.0), real_type(dtype(sums)))),
                      dtype(variables)));
}

Handle corrcoef(const Handle& x, const Handle& y, CovarianceOptions options) {
  const Handle variables = variables_of("corrcoef", x, y, options.rowvar);
  const Handle sums = scatter_matrix(variables);
  const Handle squares = diagonal(sums, 0, 0, 1);
  const Handle norms = map(Op::sqrt, is_complex(dtype(sums)) ? map(Op::real, squares) : squares);
  const Handle correlations = on_parts(sums, [&](const Handle& part) {
    // Rounding can take it past 1.
    const Handle ratio = part / with_trailing_ones(norms, 1) / norms;
    return select(ratio > 1, 1, select(ratio < -1, -1, ratio));
  });
  return squeeze(cast(correlations, dtype(variables)));
}

}  // namespace kiln::detail::ops
