#include "api/views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/scalars.hpp"

namespace kiln::detail::ops {
namespace {

/// Records a view, whose shape it checks.
Handle view(std::string_view name, ir::Operation operation, Handle x, const Shape& extents) {
  require_whole(name, x);
  check_shape(name, extents);
  return record(std::move(operation), {dtype(x), extents}, std::move(x));
}

op::Slice whole_slice(const Handle& x) {
  return {std::vector<std::int64_t>(rank(x), 0), std::vector<std::int64_t>(rank(x), 1)};
}

bool contains(const std::vector<std::int64_t>& axes, std::size_t axis) {
  return std::count(axes.begin(), axes.end(), static_cast<std::int64_t>(axis)) > 0;
}

Shape with_leading_ones(const Shape& extents, std::size_t axes) {
  Shape longer;
  while (longer.size() + extents.size() < axes) longer.push_back(1);
  return spliced(extents, 0, 0, longer);
}

/// An axis made `times` as long, by a new one at `at` (just before or after it) that merges in.
Handle duplicated(std::string_view name, Handle x, std::size_t axis, std::size_t at,
                  std::int64_t times) {
  if (times < 0) fail<ValueError>("{}: the count {} is negative", name, times);
  if (times == 1) return x;
  const Shape old = shape(x);
  const Shape merged = spliced(old, axis, 1, multiply_extents(name, old[axis], times));
  Shape parts = old;
  if (old.size() == max_rank) {  // there is no room for another axis
    parts = {ir::element_count(spliced(old, at, max_rank - at, {})),
             ir::element_count(spliced(old, 0, at, {}))};
    at = 1;
  }
  x = reshaped(std::move(x), spliced(parts, at, 0, 1));
  x = expanded(name, std::move(x), spliced(parts, at, 0, times));
  return reshaped(std::move(x), merged);
}

}  // namespace

StridedRange range_of(const Slice& slice, std::int64_t extent) {
  const std::int64_t step = slice.step.open ? 1 : slice.step.value;
  if (step == 0) fail<ValueError>("slice: the step is 0");
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = extent + low;
  const auto clipped = [&](Bound bound, std::int64_t if_open) {
    if (bound.open) return if_open;
    return std::clamp(bound.value < 0 ? bound.value + extent : bound.value, low, high);
  };
  const std::int64_t start = clipped(slice.start, step > 0 ? low : high);
  const std::int64_t span = clipped(slice.stop, step > 0 ? high : low) - start;
  if (span == 0 || (span > 0) != (step > 0)) return {};
  const std::int64_t steps = (span > 0 ? span - 1 : span + 1) / step;
  return {start, steps > 0 ? step : 1, steps + 1};
}

Handle sliced(Handle x, std::size_t axis, StridedRange range) {
  if (range.count == shape(x)[axis] && range.step == 1) return x;
  op::Slice slice = whole_slice(x);
  slice.starts[axis] = range.start;
  slice.steps[axis] = range.step;
  const Shape extents = spliced(shape(x), axis, 1, range.count);
  return view("slice", std::move(slice), std::move(x), extents);
}

Handle reshaped(Handle x, const Shape& extents) {
  if (shape(x) == extents) return x;
  return view("reshape", op::Reshape{}, std::move(x), extents);
}

Handle expanded(std::string_view name, Handle x, const Shape& extents) {
  if (shape(x) == extents) return x;
  if (!broadcasts_to(shape(x), extents)) {
    fail<ShapeError>("{}: the shape {} does not broadcast to {}", name, to_string(shape(x)),
                     to_string(extents));
  }
  return view(name, op::Broadcast{}, std::move(x), extents);
}

Handle with_trailing_ones(Handle x, std::size_t ones) {
  if (rank(x) == 0) return x;
  Shape extents = shape(x);
  for (std::size_t i = 0; i < ones; ++i) extents.push_back(1);
  return reshaped(std::move(x), extents);
}

Handle reshape(Handle x, const Shape& shape) {
  require_whole("reshape", x);
  Shape extents = shape;
  const auto unknown =
      static_cast<std::size_t>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
  const bool infers = unknown < shape.size();
  if (infers) extents[unknown] = 1;
  const bool negative = std::any_of(extents.begin(), extents.end(), [](auto n) { return n < 0; });
  if (!negative) check_shape("reshape", extents);
  const std::int64_t known = ir::element_count(extents);
  if (negative || (infers ? known == 0 || count(x) % known != 0 : known != count(x))) {
    fail<ShapeError>("reshape: the shape {} cannot become {}", to_string(ops::shape(x)),
                     to_string(shape));
  }
  if (infers) extents[unknown] = count(x) / known;
  return reshaped(std::move(x), extents);
}

Handle flatten(Handle x) {
  require_whole("flatten", x);
  const std::int64_t total = count(x);
  return reshaped(std::move(x), total);
}

Handle transpose(Handle x, const AxesOrAll& order) {
  std::vector<std::int64_t> permutation = axes_of("transpose", x, order);
  if (order.is_all()) std::reverse(permutation.begin(), permutation.end());
  if (permutation.size() != rank(x)) {
    fail<ShapeError>("transpose: the axes ({}) are not all those of the shape {}",
                     fmt::join(order, ", "), to_string(shape(x)));
  }
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  Shape extents;
  for (const std::int64_t axis : permutation) {
    extents.push_back(shape(x)[static_cast<std::size_t>(axis)]);
  }
  return view("transpose", op::Transpose{std::move(permutation)}, std::move(x), extents);
}

Handle swapaxes(Handle x, std::int64_t first, std::int64_t second) {
  std::vector<std::int64_t> order = axes_of("swapaxes", x, all_axes);
  std::swap(order[axis_of("swapaxes", x, first)], order[axis_of("swapaxes", x, second)]);
  return transpose(std::move(x), order);
}

Handle moveaxis(Handle x, std::int64_t from, std::int64_t to) {
  std::vector<std::int64_t> order = axes_of("moveaxis", x, all_axes);
  const auto moved = static_cast<std::int64_t>(axis_of("moveaxis", x, from));
  order.erase(order.begin() + moved);
  order.insert(order.begin() + static_cast<std::int64_t>(axis_of("moveaxis", x, to)), moved);
  return transpose(std::move(x), order);
}

Handle broadcast_to(Handle x, const Shape& shape) {
  require_whole("broadcast_to", x);
  return expanded("broadcast_to", std::move(x), shape);
}

Handle expand_dims(Handle x, const Axes& axes) {
  const std::vector<std::int64_t> added = axes_of("expand_dims", x, axes, axes.size());
  Shape extents;
  const std::int64_t* next = shape(x).begin();
  for (std::size_t axis = 0; axis < rank(x) + added.size(); ++axis) {
    extents.push_back(contains(added, axis) ? 1 : *next++);
  }
  return reshaped(std::move(x), extents);
}

Handle squeeze(Handle x, const AxesOrAll& axes) {
  const std::vector<std::int64_t> removed = axes_of("squeeze", x, axes);
  Shape extents;
  for (std::size_t axis = 0; axis < rank(x); ++axis) {
    const std::int64_t extent = shape(x)[axis];
    if (extent != 1 && contains(removed, axis) && !axes.is_all()) {
      fail<ShapeError>("squeeze: axis {} of the shape {} is not of extent 1", axis,
                       to_string(shape(x)));
    }
    if (extent != 1 || !contains(removed, axis)) extents.push_back(extent);
  }
  return reshaped(std::move(x), extents);
}

Handle flip(Handle x, const AxesOrAll& axes) {
  op::Slice slice = whole_slice(x);
  const Shape extents = shape(x);
  bool changes = false;
  for (const std::int64_t position : axes_of("flip", x, axes)) {
    const auto axis = static_cast<std::size_t>(position);
    if (extents[axis] < 2) continue;
    slice.starts[axis] = extents[axis] - 1;
    slice.steps[axis] = -1;
    changes = true;
  }
  return changes ? view("flip", std::move(slice), std::move(x), extents) : x;
}

Handle roll(Handle x, const Integers& shifts, const AxesOrAll& axes) {
  require_whole("roll", x);
  const Shape extents = shape(x);
  if (axes.is_all()) return reshaped(roll(flatten(std::move(x)), shifts, 0), extents);
  const std::optional<Shape> turns = ir::broadcast_shapes(shifts.values.size(), axes.size());
  if (!turns) {
    fail<ShapeError>("roll: the shifts ({}) do not match the axes ({})",
                     fmt::join(shifts.values, ", "), fmt::join(axes, ", "));
  }
  for (std::size_t i = 0; std::cmp_less(i, turns->back()); ++i) {
    const std::size_t axis = axis_of("roll", x, axes[i % axes.size()]);
    if (extents[axis] < 2) continue;
    const std::int64_t shift = floor_mod(shifts.values[i % shifts.values.size()], extents[axis]);
    x = view("roll", op::Roll{static_cast<std::int64_t>(axis), shift}, std::move(x), extents);
  }
  return x;
}

Handle pad(Handle x, const PadWidths& widths, const PadOptions& options) {
  require_whole("pad", x);
  Shape extents = shape(x);
  if (widths.pairs.size() != 1 && widths.pairs.size() != extents.size()) {
    fail<ShapeError>("pad: {} pairs of widths do not match the shape {}", widths.pairs.size(),
                     to_string(extents));
  }
  static_assert(static_cast<int>(Pad::wrap) == static_cast<int>(op::PadMode::wrap));
  op::Pad padding{.mode = static_cast<op::PadMode>(options.mode)};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const std::int64_t before = widths.pairs[axis % widths.pairs.size()].before;
    const std::int64_t after = widths.pairs[axis % widths.pairs.size()].after;
    if (before < 0 || after < 0) {
      fail<ValueError>("pad: a width of ({}, {}) is negative", before, after);
    }
    if (extents[axis] == 0 && options.mode != Pad::constant && (before > 0 || after > 0)) {
      fail<ShapeError>("pad: axis {} of the shape {} has no element to repeat", axis,
                       to_string(shape(x)));
    }
    extents[axis] = add_extents("pad", add_extents("pad", before, after), extents[axis]);
    padding.before.push_back(before);
  }
  if (extents == shape(x)) return x;
  if (options.mode != Pad::constant) return view("pad", std::move(padding), std::move(x), extents);
  check_shape("pad", extents);
  Handle fill = convert("pad", Term(options.value), dtype(x));
  return record(std::move(padding), {dtype(x), extents}, std::move(x), std::move(fill));
}

Handle tile(Handle x, const Shape& counts) {
  require_whole("tile", x);
  const Shape times = with_leading_ones(counts, rank(x));
  x = reshaped(x, with_leading_ones(shape(x), times.size()));
  for (std::size_t axis = 0; axis < times.size(); ++axis) {
    x = duplicated("tile", std::move(x), axis, axis, times[axis]);
  }
  return x;
}

Handle repeat(Handle x, std::int64_t count, std::int64_t axis) {
  const std::size_t along = axis_of("repeat", x, axis);
  return duplicated("repeat", std::move(x), along, along + 1, count);
}

Handle sliding_window(Handle x, std::int64_t size, std::int64_t axis) {
  const std::size_t along = axis_of("sliding_window", x, axis);
  check_rank("sliding_window", rank(x) + 1);
  Shape extents = shape(x);
  if (size < 0 || size > extents[along]) {
    fail<ShapeError>("sliding_window: a window of {} does not fit axis {} of the shape {}", size,
                     axis, to_string(extents));
  }
  std::vector<std::int64_t> strides = ir::row_major_strides(extents);
  strides.push_back(strides[along]);
  extents[along] -= size - 1;
  extents.push_back(size);
  return view("sliding_window", op::Strided{std::move(strides)}, std::move(x), extents);
}

Handle as_strided(Handle x, const Shape& shape, const Integers& strides, std::int64_t offset) {
  require_whole("as_strided", x);
  check_shape("as_strided", shape);
  op::Strided strided{strides.values, offset};
  if (strided.strides.size() != shape.size()) {
    fail<ShapeError>("as_strided: the strides ({}) do not match the shape {}",
                     fmt::join(strides.values, ", "), to_string(shape));
  }
  const bool empty = ir::element_count(shape) == 0;
  if (empty) strided.offset = 0;
  Wide first = offset;
  Wide last = offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t& stride = strided.strides[axis];
    if (empty || shape[axis] == 1) stride = 0;  // it is never taken, so it may be anything
    (stride < 0 ? first : last) += Wide{stride} * (shape[axis] - 1);
  }
  if (!empty && (first < 0 || last >= count(x))) {
    fail<IndexError>(
        "as_strided: the shape {}, strides ({}) and offset {} reach element {} of a tensor of {}",
        to_string(shape), fmt::join(strides.values, ", "), offset, first < 0 ? first : last,
        count(x));
  }
  return view("as_strided", std::move(strided), std::move(x), shape);
}

}  // namespace kiln::detail::ops
