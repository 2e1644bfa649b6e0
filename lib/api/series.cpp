#include "kiln/series.hpp"

#include <algorithm>
#include <limits>

#include "api/composites.hpp"
#include "api/index.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/options.hpp"
#include "kiln/reduce.hpp"

namespace kiln::detail::ops {
namespace {

/// `x` without its last element along an axis, and without its first.
std::pair<Handle, Handle> neighbours(const Handle& x, std::size_t axis) {
  const std::int64_t pairs = std::max<std::int64_t>(shape(x)[axis] - 1, 0);
  return {sliced(x, axis, {0, 1, pairs}),
          sliced(x, axis, {std::min<std::int64_t>(pairs, 1), 1, pairs})};
}

/// The distances between samples at these positions, to be broadcast along an axis of `y`.
Handle steps_between(const Handle& positions, const Handle& y, std::size_t axis) {
  const Handle spread =
      rank(positions) == 1 ? with_trailing_ones(positions, rank(y) - 1 - axis) : positions;
  const auto from_end = static_cast<std::int64_t>(axis) - static_cast<std::int64_t>(rank(y));
  if ((rank(positions) != 1 && rank(positions) != rank(y)) ||
      shape(spread)[from_end] != shape(y)[axis] || !ir::broadcast_shapes(shape(spread), shape(y))) {
    fail<ShapeError>("trapezoid: positions of shape {} do not fit axis {} of the shape {}",
                     to_string(shape(positions)), axis, to_string(shape(y)));
  }
  return diff(spread, 1, from_end);
}

double greatest_finite(DType type) {
  ir::Literal infinity = ir::Literal::highest(type);
  --infinity.bits;
  return infinity.as_double();
}

}  // namespace

Handle diff(Handle x, std::int64_t n, std::int64_t axis) {
  const std::size_t along = axis_of("diff", x, axis);
  if (n < 0) fail<ValueError>("diff: the order {} is negative", n);
  if (n >= shape(x)[along]) return sliced(std::move(x), along, {});
  for (std::int64_t i = 0; i < n; ++i) {
    const auto [before, after] = neighbours(x, along);
    x = dtype(x) == DType::boolean ? after ^ before : after - before;
  }
  return x;
}

Handle interp(DType type, const Term& x, const Handle& xp, const Handle& fp) {
  for (const Handle* operand : {&x.value, &xp, &fp}) {
    if (*operand) require_whole("interp", *operand);
  }
  if (rank(xp) != 1 || shape(fp) != shape(xp) || count(xp) == 0) {
    fail<ShapeError>("interp: xp of shape {} and fp of shape {} are not one or more points",
                     to_string(shape(xp)), to_string(shape(fp)));
  }
  // Integers, such as times, may need all of a double whatever the type of the values is.
  const DType coordinate = working_type(promote(
      real_type(type), inexact_type(promote({operand_type_of(x), OperandType{dtype(xp)}}))));
  const Handle at = convert("interp", x, coordinate), knots = cast(xp, coordinate);
  const Handle right = searchsorted(knots, Term(at), {.side = Side::right});
  // A gather clamps, so both ends of the segment are the same knot outside them.
  const auto ends_of = [&](const Handle& table) {
    return std::pair{gather(table, {shape(at), {right - 1}}, /*checked=*/false),
                     gather(table, {shape(at), {right}}, /*checked=*/false)};
  };
  const auto [x0, x1] = ends_of(knots);
  const Handle outside = equal(x0, x1) & ~isnan(at);
  const Handle fraction = select(outside, 0, at - x0) / select(outside, 1, x1 - x0);
  const Handle values = on_parts(cast(fp, working_type(type)), [&](const Handle& part) {
    const auto [y0, y1] = ends_of(part);
    return lerp(y0, y1, cast(fraction, dtype(part)));
  });
  return cast(values, type);
}

Handle trapezoid(DType type, const Handle& y, const Term& spacing, std::int64_t axis) {
  const std::size_t along = axis_of("trapezoid", y, axis);
  const DType working = working_type(type);
  Handle steps;
  if (spacing.value) require_whole("trapezoid", spacing.value);
  if (spacing.value && rank(spacing.value) > 0) {
    const DType exact = promote(working, inexact_type(dtype(spacing.value)));
    steps = cast(steps_between(cast(spacing.value, exact), y, along), working);
  } else {
    steps = convert("trapezoid", spacing, working);
  }
  const auto [before, after] = neighbours(cast(y, working), along);
  return cast(sum(steps * 0.5 * (before + after), along), type);
}

Handle polyval(DType type, const Handle& p, const Term& x) {
  axis_of("polyval", p, 0);
  if (x.value) require_whole("polyval", x.value);
  const DeviceScope scope(device_of(p));
  const DType working = working_type(type);
  const Handle at = widened(convert("polyval", x, type));
  const Shape each = spliced(shape(p), 0, 1, {});
  const Shape extents = common_shape("polyval", each, shape(at));
  if (shape(p)[0] == 0) return zeros(type, extents);
  const auto coefficient = [&](std::int64_t i) {
    return cast(reshaped(sliced(p, 0, {i, 1, 1}), each), working);
  };
  const bool contracts = is_float(working) && current_options().contract;
  Handle value = coefficient(0);
  for (std::int64_t i = 1; i < shape(p)[0]; ++i) {  // Horner's rule
    value = contracts ? fma(value, at, coefficient(i)) : value * at + coefficient(i);
  }
  return expanded("polyval", cast(std::move(value), type), extents);
}

Handle nan_to_num(const Handle& x, const NanToNumOptions& options) {
  const DType type = real_type(dtype(x));
  if (!is_float(type)) return x;
  const Handle highest = scalar(options.posinf.value_or(greatest_finite(type)), type);
  const Handle lowest = scalar(options.neginf.value_or(-greatest_finite(type)), type);
  return on_parts(x, [&](const Handle& part) {
    const Handle finite =
        select(equal(part, infinity), highest, select(equal(part, -infinity), lowest, part));
    return select(isnan(part), scalar(options.nan, type), finite);
  });
}

}  // namespace kiln::detail::ops
