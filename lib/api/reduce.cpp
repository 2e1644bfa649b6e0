#include "api/reduce.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "api/composites.hpp"
#include "api/views.hpp"
#include "ir/builder/composites.hpp"
#include "kiln/gradient.hpp"
#include "kiln/options.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

Handle accumulate(std::string_view name, Combiner combiner, Handle x, const AxesOrAll& axes,
                  ReduceOptions options) {
  const Reduction reduce(name, x, axes, options.keepdims);
  const DType type = sum_type(dtype(x));
  return cast(reduce(combiner, cast(std::move(x), working_type(type))), type);
}

Handle extreme(std::string_view name, Combiner combiner, Handle x, const AxesOrAll& axes,
               ReduceOptions options) {
  const Reduction reduce(name, x, axes, options.keepdims);
  reduce.require_elements();
  return reduce(combiner, std::move(x));
}

Handle extreme_without_nan(std::string_view name, Combiner combiner, const Handle& x,
                           const AxesOrAll& axes, ReduceOptions options) {
  if (!is_float(dtype(x))) return extreme(name, combiner, x, axes, options);
  const Handle missing = isnan(x);
  const double identity = combiner == Combiner::min ? infinity : -infinity;
  const Handle found = extreme(name, combiner, select(missing, identity, x), axes, options);
  // What stands in for a NaN must take no share of the gradient where it ties with an infinity.
  const op::Composite function{ir::CompositeKind::nan_extreme, Reduction(name, x, axes, true).axes};
  const double nan = std::numeric_limits<double>::quiet_NaN();
  return composite(function, x, select(all(missing, axes, options), nan, found));
}

/// The variance, in the working type.
Handle variance(std::string_view name, Handle x, const AxesOrAll& axes, VarianceOptions options) {
  const Reduction reduce(name, x, axes, options.keepdims);
  x = widened_inexact(std::move(x));
  const auto deviation = [&](Handle part) { return reduce(Combiner::deviation, std::move(part)); };
  const Handle squares = is_complex(dtype(x))
                             ? deviation(map(Op::real, x)) + deviation(map(Op::imag, x))
                             : deviation(x);
  const double divisor = static_cast<double>(reduce.length) - static_cast<double>(options.ddof);
  return squares / scalar(std::max(divisor, 0.0), dtype(squares));
}

}  // namespace

Reduction::Reduction(std::string_view operation, const Handle& x, const AxesOrAll& over, bool keep)
    : name(operation), axes(axes_of(operation, x, over)), keepdims(keep), operand(shape(x)) {
  std::sort(axes.begin(), axes.end());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    const bool reduced =
        std::binary_search(axes.begin(), axes.end(), static_cast<std::int64_t>(axis));
    if (reduced) length *= operand[axis];
    kept.push_back(reduced ? 1 : operand[axis]);
    if (keepdims || !reduced) result.push_back(kept.back());
  }
}

Handle Reduction::operator()(Combiner combiner, Handle x) const {
  const bool finds = combiner == Combiner::argmin || combiner == Combiner::argmax;
  if (axes.empty()) {
    if (finds) return cast(x < x, DType::i64);
    return combiner == Combiner::deviation ? x - x : x;  // zero, unless x is not finite
  }
  const op::Reduce operation{combiner, axes, keepdims, current_options().contract};
  return record(operation, {finds ? DType::i64 : dtype(x), result}, std::move(x));
}

void Reduction::require_elements() const {
  if (length == 0) {
    fail<ShapeError>("{}: the axes ({}) of the shape {} have no elements to choose from", name,
                     fmt::join(axes, ", "), to_string(operand));
  }
}

Handle sum(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return accumulate("sum", Combiner::sum, std::move(x), axes, options);
}

Handle prod(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return accumulate("prod", Combiner::prod, std::move(x), axes, options);
}

Handle nansum(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  if (kind_of(dtype(x)) >= 2) x = select(isnan(x), 0, x);
  return accumulate("nansum", Combiner::sum, std::move(x), axes, options);
}

Handle count_nonzero(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return accumulate("count_nonzero", Combiner::sum, cast(std::move(x), DType::boolean), axes,
                    options);
}

Handle min(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme("min", Combiner::min, std::move(x), axes, options);
}

Handle max(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme("max", Combiner::max, std::move(x), axes, options);
}

Handle argmin(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme("argmin", Combiner::argmin, std::move(x), axes, options);
}

Handle argmax(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme("argmax", Combiner::argmax, std::move(x), axes, options);
}

Handle nanmin(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme_without_nan("nanmin", Combiner::min, x, axes, options);
}

Handle nanmax(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  return extreme_without_nan("nanmax", Combiner::max, x, axes, options);
}

Handle any(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduce("any", x, axes, options.keepdims);
  return reduce(Combiner::max, cast(std::move(x), DType::boolean));
}

Handle all(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduce("all", x, axes, options.keepdims);
  return reduce(Combiner::min, cast(std::move(x), DType::boolean));
}

Handle mean(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduce("mean", x, axes, options.keepdims);
  const DType type = inexact_type(dtype(x));
  const Handle total = reduce(Combiner::sum, widened_inexact(std::move(x)));
  const Handle length = scalar(reduce.length, real_type(dtype(total)));
  return cast(on_parts(total, [&](const Handle& part) { return part / length; }), type);
}

Handle var(Handle x, const AxesOrAll& axes, VarianceOptions options) {
  const DType type = real_type(inexact_type(dtype(x)));
  return cast(variance("var", std::move(x), axes, options), type);
}

Handle stddev(Handle x, const AxesOrAll& axes, VarianceOptions options) {
  const DType type = real_type(inexact_type(dtype(x)));
  return cast(root_of_variance(variance("stddev", std::move(x), axes, options)), type);
}

Handle root_of_variance(const Handle& variance) {
  const Handle zero = equal(variance, 0);
  return select(zero, 0, map(Op::sqrt, select(zero, 1, variance)));
}

Handle logsumexp(Handle x, const AxesOrAll& axes, ReduceOptions options) {
  const Reduction reduce("logsumexp", x, axes, /*keep=*/true);
  const DType type = inexact_type(dtype(x));
  x = widened_inexact(std::move(x));
  const Handle largest = reduce(Combiner::max, stop_gradient(x));
  const Handle shift = select(isfinite(largest), largest, 0);  // inf - inf would be NaN
  const Handle kept = map(Op::log, reduce(Combiner::sum, map(Op::exp, x - shift))) + shift;
  return reshaped(cast(kept, type), Reduction("logsumexp", x, axes, options.keepdims).result);
}

Handle isclose(const char* operation, Term a, Term b, const CloseOptions& options) {
  if (a.value && b.value) common_shape(operation, shape(a.value), shape(b.value));
  const DType type = inexact_type(promote({operand_type_of(a), operand_type_of(b)}));
  const Handle x = widened(convert(operation, std::move(a), type));
  const Handle y = widened(convert(operation, std::move(b), type));
  const DType real = real_type(dtype(x));
  const Handle tolerance =
      scalar(options.atol, real) + scalar(options.rtol, real) * map(Op::abs, y);
  const Handle close = equal(x, y) | (isfinite(y) & (map(Op::abs, x - y) <= tolerance));
  return options.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

}  // namespace kiln::detail::ops
