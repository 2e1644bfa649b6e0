#include "api/index.hpp"

#include <bit>

#include "api/composites.hpp"
#include "api/elementwise.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/options.hpp"
#include "kiln/reduce.hpp"
#include "kiln/scan.hpp"
#include "runtime/evaluate/evaluate.hpp"

namespace kiln::detail::ops {
namespace {

using op::ScatterMode;

/// The slices of `x` at `index` along an axis.
Positions slices_at(std::string_view name, const Handle& x, const Handle& index, std::size_t axis) {
  require_whole(name, index);
  check_rank(name, rank(x) - 1 + rank(index));
  Positions positions{spliced(shape(x), axis, 1, shape(index))};
  check_shape(name, positions.shape);
  for (std::size_t i = 0; i < rank(x); ++i) {
    const std::size_t after = rank(x) - 1 - i + (i < axis ? rank(index) : 1) - 1;
    positions.coordinates.push_back(
        with_trailing_ones(i == axis ? index : iota_beside(x, shape(x)[i]), after));
  }
  return positions;
}

Handle scatter_slices(const char* name, ScatterMode mode, Handle x, const Handle& index,
                      Term values, ScatterOptions options) {
  Positions positions = slices_at(name, x, index, axis_of(name, x, 0));
  const DType type = dtype(x);
  if (mode == ScatterMode::add && type == DType::boolean) mode = ScatterMode::max;
  const bool rounds = mode == ScatterMode::add && kind_of(type) >= 2;
  const op::Scatter operation{.mode = mode,
                              .unique = options.unique,
                              .deterministic = rounds && current_options().deterministic};
  Handle given = assignable(name, std::move(values), type, positions.shape);
  if (!rounds) return scatter(std::move(x), std::move(positions), std::move(given), operation);
  if (is_complex(type)) {
    const auto part = [&](Op which) {
      return scatter(map(which, x), positions, map(which, given), operation);
    };
    return map(Op::complex, part(Op::real), part(Op::imag));
  }
  return cast(scatter(widened(std::move(x)), std::move(positions), widened(given), operation),
              type);
}

void require_one_axis(std::string_view name, const Handle& x) {
  require_whole(name, x);
  if (rank(x) != 1) {
    fail<ShapeError>("{}: the shape {} does not have exactly one axis", name, to_string(shape(x)));
  }
}

/// Whether `a` comes before `b` in the order of `sort`.
Handle sorts_before(const Term& a, const Term& b) {
  Handle less = apply(Function::less, a, b);
  if (!is_float(promote(operand_type_of(a).dtype, operand_type_of(b).dtype))) return less;
  const auto is_nan = [](const Term& x) {
    return x.value ? isnan(x.value) : scalar(x.number.real != x.number.real, DType::boolean);
  };
  return less | (is_nan(b) & ~is_nan(a));
}

}  // namespace

std::int64_t read_integer(const Handle& x) {
  std::int64_t value = 0;
  runtime::read(x, &value);
  return value;
}

Handle gather(Handle x, Positions positions, bool checked) {
  const ir::Type type{dtype(x), positions.shape};
  if (count(x) == 0 && type.count() > 0) {
    fail<IndexError>("index: every index is out of range for the shape {}", to_string(shape(x)));
  }
  positions.coordinates.insert(positions.coordinates.begin(), std::move(x));
  return runtime::record(op::Gather{checked}, type, positions.coordinates);
}

Handle scatter(Handle target, Positions positions, Handle values, op::Scatter operation) {
  const ir::Type type = runtime::type_of(target);
  positions.coordinates.insert(positions.coordinates.begin(),
                               {std::move(target), std::move(values)});
  return runtime::record(operation, type, positions.coordinates);
}

Handle tally(const Handle& bins, const Handle& weights, std::int64_t length, bool deterministic) {
  // A GPU's groups can keep counts of 32 bits on chip.
  const DType counter = fits(count(bins), DType::i32) ? DType::i32 : DType::i64;
  const Handle amounts = weights ? weights : constant(1, counter);
  Handle totals =
      scatter(zeros(dtype(amounts), length), {shape(bins), {bins}}, amounts,
              {.mode = ScatterMode::add, .checked = false, .deterministic = deterministic});
  return weights ? totals : cast(std::move(totals), DType::i64);
}

Handle assignable(const char* name, Term values, DType type, const Shape& extents) {
  Handle given = convert(name, std::move(values), type);
  require_whole(name, given);
  Shape trimmed = shape(given);
  while (trimmed.size() > extents.size() && trimmed[0] == 1) trimmed = spliced(trimmed, 0, 1, {});
  if (!broadcasts_to(trimmed, extents)) {
    fail<ShapeError>("{}: values of shape {} do not broadcast to {}", name, to_string(shape(given)),
                     to_string(extents));
  }
  return reshaped(std::move(given), trimmed);
}

Handle take(Handle x, Handle index, std::int64_t axis) {
  Positions positions = slices_at("take", x, index, axis_of("take", x, axis));
  return gather(std::move(x), std::move(positions));
}

Handle take_along_axis(Handle x, Handle index, std::int64_t axis) {
  constexpr std::string_view name = "take_along_axis";
  const std::size_t along = axis_of(name, x, axis);
  require_whole(name, index);
  const std::optional<Shape> extents =
      ir::broadcast_shapes(spliced(shape(x), along, 1, 1), shape(index));
  if (rank(index) != rank(x) || !extents) {
    fail<ShapeError>("{}: indices of shape {} do not fit axis {} of the shape {}", name,
                     to_string(shape(index)), axis, to_string(shape(x)));
  }
  check_shape(name, *extents);
  Positions positions{*extents};
  for (std::size_t i = 0; i < rank(x); ++i) {
    positions.coordinates.push_back(
        i == along ? index : with_trailing_ones(iota_beside(x, shape(x)[i]), rank(x) - 1 - i));
  }
  return gather(std::move(x), std::move(positions));
}

Handle put(Handle x, Handle index, Term values, ScatterOptions options) {
  return scatter_slices("put", ScatterMode::assign, std::move(x), index, std::move(values),
                        options);
}

Handle scatter_add(Handle x, Handle index, Term values, ScatterOptions options) {
  return scatter_slices("scatter_add", ScatterMode::add, std::move(x), index, std::move(values),
                        options);
}

Handle scatter_min(Handle x, Handle index, Term values, ScatterOptions options) {
  return scatter_slices("scatter_min", ScatterMode::min, std::move(x), index, std::move(values),
                        options);
}

Handle scatter_max(Handle x, Handle index, Term values, ScatterOptions options) {
  return scatter_slices("scatter_max", ScatterMode::max, std::move(x), index, std::move(values),
                        options);
}

Handle flatnonzero(Handle x) {
  require_whole("flatnonzero", x);
  const DeviceScope scope(device_of(x));
  const Handle keep = flatten(cast(std::move(x), DType::boolean));
  const Handle total = sum(keep, all_axes);
  runtime::evaluate(std::array{keep, total});  // the mask is stored, so it is computed once
  Handle found = zeros(DType::i64, read_integer(total));
  if (count(found) == 0) return found;

  const Handle source = iota(count(keep));
  const Handle place =
      record(op::Scan{.exclusive = true}, runtime::type_of(source), cast(keep, dtype(source)));
  return scatter(std::move(found), {shape(keep), {select(keep, place, -1)}},
                 cast(source, DType::i64), {.checked = false, .unique = true});
}

std::vector<Handle> nonzero(Handle x) {
  require_whole("nonzero", x);
  const Shape extents = shape(x);
  if (extents.empty()) fail<ShapeError>("nonzero: the shape () has no axis");
  std::vector<Handle> coordinates(extents.size());
  Handle rest = flatnonzero(std::move(x));
  for (std::size_t axis = extents.size() - 1; axis > 0; --axis) {
    const Handle extent = scalar(extents[axis], DType::i64);
    coordinates[axis] = rest % extent;
    rest = rest / extent;
  }
  coordinates[0] = std::move(rest);
  return coordinates;
}

Handle bincount(Handle x, Handle weights, std::int64_t minlength) {
  constexpr std::string_view name = "bincount";
  require_one_axis(name, x);
  if (minlength < 0) fail<ValueError>("bincount: minlength = {} is negative", minlength);
  if (weights) require_whole(name, weights);
  if (weights && shape(weights) != shape(x)) {
    fail<ShapeError>("bincount: weights of shape {} do not match the shape {}",
                     to_string(shape(weights)), to_string(shape(x)));
  }
  const DeviceScope scope(device_of(x));
  if (dtype(x) == DType::boolean) x = cast(std::move(x), DType::u8);
  std::int64_t length = minlength;
  if (count(x) > 0) {
    const Handle bins = cast(x, DType::i64);
    const std::array range{min(bins, all_axes), max(bins, all_axes)};
    runtime::evaluate(range);
    if (const std::int64_t lowest = read_integer(range[0]); lowest < 0) {
      if (is_signed(dtype(x))) fail<ValueError>("bincount: the element {} is negative", lowest);
      fail<ValueError>("bincount: the element {} is too large", static_cast<std::uint64_t>(lowest));
    }
    length = std::max(length, add_extents(name, read_integer(range[1]), 1));
  }
  check_shape(name, length);
  if (!weights) return tally(x, {}, length);
  return tally(x, cast(std::move(weights), DType::f64), length, /*deterministic=*/true);
}

Handle repeat_each(const Handle& x, const Handle& counts, std::int64_t axis) {
  const std::int64_t extent = shape(x)[axis_of("repeat", x, axis)];
  require_whole("repeat", counts);
  const DeviceScope scope(device_of(x));
  const Handle each = expanded("repeat", cast(counts, DType::i64), extent);
  if (extent == 0) return x;
  const Handle ends = cumsum(each, 0);
  // A running sum that overflows is negative at that place.
  const std::array checks{min(map(Op::min, each, ends), all_axes), max(ends, all_axes), ends};
  runtime::evaluate(checks);
  if (read_integer(checks[0]) < 0)
    fail<ValueError>("repeat: a count is negative, or they are too large");
  const std::int64_t length = read_integer(checks[1]);
  check_shape("repeat", length);
  return take(x, searchsorted(ends, Term(iota(length)), {.side = Side::right}), axis);
}

Handle searchsorted(const Handle& sorted, Term values, SearchOptions options) {
  require_one_axis("searchsorted", sorted);
  if (values.value) require_whole("searchsorted", values.value);
  const DeviceScope scope(device_of(sorted));
  const Shape extents = values.value ? shape(values.value) : Shape();
  const std::int64_t n = count(sorted);
  const Handle length = scalar(n, fits(2 * n, DType::i32) ? DType::i32 : DType::i64);

  // Finds the bits of the answer from the highest down, so every element takes the same steps.
  Handle before = zeros(dtype(length), extents);
  for (auto bit = std::bit_floor(static_cast<std::uint64_t>(n)); bit > 0; bit /= 2) {
    const Handle last = before + (bit - 1);
    const Term element(gather(sorted, {extents, {last}}, /*checked=*/false));
    const Handle passed =
        options.side == Side::left ? sorts_before(element, values) : ~sorts_before(values, element);
    before = select((last < length) & passed, last + 1, before);
  }
  return cast(std::move(before), DType::i64);
}

}  // namespace kiln::detail::ops
