#include "kiln/create.hpp"

#include <algorithm>
#include <cmath>

#include "api/arithmetic.hpp"
#include "api/views.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::ops {
namespace {

/// Always a node of its own, even at rank 0: a bare scalar belongs to no device.
Handle filled(std::string_view name, Handle value, const Shape& extents) {
  check_shape(name, extents);
  return record(op::Broadcast{}, {dtype(value), extents}, std::move(value));
}

Handle filled_like(const Handle& x, Handle value) {
  const DeviceScope scope(device_of(x));
  return filled("full_like", std::move(value), shape(x));
}

/// 0, 1, ..., n - 1 in any real type.
Handle counting(std::string_view name, DType type, std::int64_t n) {
  check_shape(name, n);
  if (is_integer(type) && size_of(type) >= 4 && n <= greatest(type)) {
    return record(op::Iota{}, {type, {n}});
  }
  return cast(iota(n), type);
}

/// The number of steps from `start` to `stop`: exact for integers, and NumPy's for floats.
std::int64_t range_length(const Number& start, const Number& stop, const Number& step) {
  const auto refuse = [&](std::string_view reason) {
    fail<ValueError>("arange: from {} to {} in steps of {} {}", to_text(start), to_text(stop),
                     to_text(step), reason);
  };
  if (is_complex(start.dtype) || is_complex(stop.dtype) || is_complex(step.dtype)) {
    refuse("is not a real range");
  }
  const double steps = std::ceil((stop.real - start.real) / step.real);
  if (step.real == 0 || std::isnan(steps) || steps >= 0x1p62) refuse("never ends");
  if (!start.is_integral() || !stop.is_integral() || !step.is_integral()) {
    return steps > 0 ? static_cast<std::int64_t>(steps) : 0;
  }
  const Wide span = wide(stop) - wide(start);
  if (span == 0 || (span > 0) != (wide(step) > 0)) return 0;
  return static_cast<std::int64_t>((span > 0 ? span - 1 : span + 1) / wide(step)) + 1;
}

void require_range_fits(DType type, Wide first, Wide step, std::int64_t n) {
  for (const Wide value : {first, first + (step * (n - 1))}) {
    if (n > 0 && (value < least(type) || value > greatest(type))) {
      fail<ValueError>("arange: the value {} does not fit {}", value, cpp_name(type));
    }
  }
}

Handle integer_range(DType type, const Number& start, const Number& step, std::int64_t n) {
  // As in NumPy, floats are truncated to give the first two values, and those give the rest.
  const auto truncated = [](double value) { return Wide{literal(value, DType::i64).as_integer()}; };
  const Wide first = start.is_integral() ? wide(start) : truncated(start.real);
  const Wide delta = start.is_integral() && step.is_integral()
                         ? wide(step)
                         : truncated(start.real + step.real) - first;
  require_range_fits(type, first, delta, n);
  return counting("arange", type, n) * scalar(static_cast<std::int64_t>(delta), type) +
         scalar(static_cast<std::int64_t>(first), type);
}

/// NumPy rounds the first two values to the type, and takes their difference as the step.
Handle float_range(DType type, double start, double step, std::int64_t n) {
  check_shape("arange", n);
  const DType working = working_type(type);
  const double first = literal(start, type).as_double();
  const double second = literal(start + step, type).as_double();
  const Handle index = iota(n);
  const Handle values =
      cast(index, working) * scalar(second - first, working) + scalar(first, working);
  return cast(select(equal(index, 1), scalar(second, working), values), type);
}

Handle spaced(double start, double stop, std::int64_t n, bool endpoint) {
  const auto real = [](double value) { return scalar(value, DType::f64); };
  const auto intervals = static_cast<double>(std::max<std::int64_t>(endpoint ? n - 1 : n, 1));
  const double step = (stop - start) / intervals;
  const Handle index = iota(n);
  const Handle position = cast(index, DType::f64);
  const bool underflows = step == 0 && stop != start;
  Handle values =
      (underflows ? position / real(intervals) * real(stop - start) : position * real(step)) +
      real(start);
  if (!endpoint || n < 2) return values;
  return select(equal(index, scalar(n - 1, dtype(index))), real(stop), values);
}

}  // namespace

Handle tensor(DType dtype, const void* data, std::size_t count, const Shape* shape) {
  const ir::Type type{dtype, shape != nullptr ? *shape : Shape(count)};
  check_shape("tensor", type.shape);
  if (std::cmp_not_equal(type.count(), count)) {
    fail<ShapeError>("tensor: {} elements do not fill the shape {}", count, to_string(type.shape));
  }
  return count == 0 ? reshaped(empty_handle(dtype), type.shape) : runtime::from_host(type, data);
}

Handle full(DType dtype, const Shape& shape, const Number& value) {
  return filled("full", convert("full", Term(value), dtype), shape);
}

Handle zeros(DType dtype, const Shape& shape) { return filled("zeros", constant(0, dtype), shape); }
Handle ones(DType dtype, const Shape& shape) { return filled("ones", constant(1, dtype), shape); }

Handle full_like(const Handle& x, const Number& value) {
  return filled_like(x, convert("full_like", Term(value), dtype(x)));
}

Handle zeros_like(const Handle& x) { return filled_like(x, constant(0, dtype(x))); }
Handle ones_like(const Handle& x) { return filled_like(x, constant(1, dtype(x))); }

Handle eye(DType dtype, std::int64_t rows, std::int64_t columns, std::int64_t diagonal) {
  check_shape("eye", {rows, columns});
  const DType index = fits(std::max(rows, columns), DType::i32) ? DType::i32 : DType::i64;
  const Handle offset = cast(iota(columns), index) - with_trailing_ones(cast(iota(rows), index), 1);
  return cast(equal(offset, scalar(std::clamp(diagonal, -rows, columns), index)), dtype);
}

Handle arange(DType dtype, const Number& stop) {
  const runtime::DefaultFloats floats;
  const std::int64_t n = range_length(0, stop, 1);
  if (is_integer(dtype)) require_range_fits(dtype, 0, 1, n);
  return counting("arange", dtype, n);
}

Handle arange(DType dtype, const Number& start, const Number& stop, const Number& step) {
  const runtime::DefaultFloats floats;
  const std::int64_t n = range_length(start, stop, step);
  return is_integer(dtype) ? integer_range(dtype, start, step, n)
                           : float_range(dtype, start.real, step.real, n);
}

Handle linspace(DType dtype, const Number& start, const Number& stop, std::int64_t count,
                LinspaceOptions options) {
  const runtime::DefaultFloats floats;
  if (count < 0) fail<ValueError>("linspace: the count {} is negative", count);
  check_shape("linspace", count);
  require_fit("linspace", start, dtype);
  if (options.endpoint || is_complex(stop.dtype)) require_fit("linspace", stop, dtype);
  Handle values = spaced(start.real, stop.real, count, options.endpoint);
  if (is_complex(dtype)) {
    values = map(Op::complex, values, spaced(start.imag, stop.imag, count, options.endpoint));
  }
  return cast(is_integer(dtype) ? map(Op::floor, values) : values, dtype);
}

std::vector<Handle> meshgrid(std::vector<Handle> inputs, MeshgridOptions options) {
  const bool swaps = options.indexing == Indexing::xy && inputs.size() >= 2;
  if (swaps) std::swap(inputs[0], inputs[1]);
  check_rank("meshgrid", inputs.size());
  Shape grid;
  for (const Handle& input : inputs) grid.push_back(count(input));
  for (std::size_t axis = 0; axis < inputs.size(); ++axis) {
    const Handle line = with_trailing_ones(flatten(inputs[axis]), inputs.size() - 1 - axis);
    inputs[axis] = expanded("meshgrid", line, grid);
  }
  if (swaps) std::swap(inputs[0], inputs[1]);
  return inputs;
}

}  // namespace kiln::detail::ops
