#include "kiln/scan.hpp"

#include "api/arithmetic.hpp"
#include "api/views.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

Handle running(std::string_view name, Combiner combiner, Handle x, std::int64_t axis,
               ScanOptions options) {
  const auto along = static_cast<std::int64_t>(axis_of(name, x, axis));
  const bool accumulates = combiner == Combiner::sum || combiner == Combiner::prod;
  const DType type = accumulates ? sum_type(dtype(x)) : dtype(x);
  if (options.reverse) x = flip(std::move(x), along);
  if (accumulates) x = cast(std::move(x), working_type(type));
  x = record(op::Scan{combiner, along, options.exclusive}, runtime::type_of(x), std::move(x));
  x = cast(std::move(x), type);
  return options.reverse ? flip(std::move(x), along) : x;
}

/// The initial values with an extent of 1 along the axis, which the caller may have left out.
Handle as_first_step(Handle initial, const Shape& extents, std::size_t axis) {
  const Shape given = shape(initial);
  if (broadcasts_to(given, spliced(extents, axis, 1, 1))) return initial;
  if (!broadcasts_to(given, spliced(extents, axis, 1, {}))) {
    fail<ShapeError>("linear_recurrence: initial values of shape {} do not fit axis {} of {}",
                     to_string(given), axis, to_string(extents));
  }
  const std::size_t inner = extents.size() - 1 - axis;
  return reshaped(std::move(initial), spliced(given, given.size() - inner, 0, 1));
}

}  // namespace

Handle cumsum(Handle x, std::int64_t axis, ScanOptions options) {
  return running("cumsum", Combiner::sum, std::move(x), axis, options);
}

Handle cumprod(Handle x, std::int64_t axis, ScanOptions options) {
  return running("cumprod", Combiner::prod, std::move(x), axis, options);
}

Handle cummin(Handle x, std::int64_t axis, ScanOptions options) {
  return running("cummin", Combiner::min, std::move(x), axis, options);
}

Handle cummax(Handle x, std::int64_t axis, ScanOptions options) {
  return running("cummax", Combiner::max, std::move(x), axis, options);
}

Handle linear_recurrence(DType dtype, Term a, Term b, std::int64_t axis, Term initial) {
  constexpr const char* name = "linear_recurrence";
  const DType working = working_type(dtype);
  const auto operand = [&](Term& term) {
    Handle value = convert(name, std::move(term), working);
    require_whole(name, value);
    return value;
  };
  Handle factor = operand(a);
  Handle term = operand(b);
  const Shape extents = common_shape(name, shape(factor), shape(term));
  const std::size_t along = axis_of(name, expanded(name, term, extents), axis);
  Handle first = as_first_step(operand(initial), extents, along);
  const op::Scan scan{Combiner::recurrence, static_cast<std::int64_t>(along)};
  return cast(
      record(scan, {working, extents}, std::move(factor), std::move(term), std::move(first)),
      dtype);
}

}  // namespace kiln::detail::ops
