#include "kiln/join.hpp"

#include <algorithm>

#include "api/views.hpp"
#include "kiln/create.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln {
namespace detail::ops {
namespace {

/// A kernel may have to read every operand of one node, and its arguments are limited.
constexpr std::size_t max_parts = 16;
/// With this many contiguous elements, a part is worth a launch of its own.
constexpr std::int64_t long_part = 256;

/// One plan for more parts would take longer to make than to run, and may need kernels for each.
constexpr std::size_t max_parts_in_a_plan = 128;

void require_parts(std::string_view name, const std::vector<Handle>& parts) {
  if (parts.empty()) fail<ValueError>("{}: there are no tensors to join", name);
  for (const Handle& part : parts) require_whole(name, part);
}

ir::Type joined_type(std::string_view name, std::span<const Handle> parts, std::size_t axis) {
  ir::Type type = runtime::type_of(parts[0]);
  for (const Handle& part : parts.subspan(1)) {
    type.shape[axis] = add_extents(name, type.shape[axis], shape(part)[axis]);
  }
  check_shape(name, type.shape);
  return type;
}

Handle join_few(std::string_view name, std::span<Handle> parts, std::size_t axis) {
  if (parts.size() == 1) return std::move(parts[0]);
  const ir::Type type = joined_type(name, parts, axis);
  return runtime::record(op::Concatenate{static_cast<std::int64_t>(axis)}, type, parts);
}

/// Writes each part into its place. A `Concatenate` would try every part for every element.
/// Parts that are written `one_by_one` share a plan, in which their places and lengths vary.
Handle join_in_place(const ir::Type& type, std::span<Handle> parts, std::size_t axis,
                     bool one_by_one) {
  Handle whole = [&] {
    const DeviceScope scope(device_of(parts[0]));
    return zeros(type.dtype, type.shape);
  }();
  op::Update place{std::vector<std::int64_t>(rank(whole), 0),
                   std::vector<std::int64_t>(rank(whole), 1)};
  for (Handle& part : parts) {
    const std::int64_t extent = shape(part)[axis];
    whole = record(place, type, std::move(whole), std::move(part));
    place.starts[axis] += extent;
    one_by_one = one_by_one && runtime::evaluate_ahead({&whole, 1}, "it is a join of many parts");
  }
  return whole;
}

Handle join(std::string_view name, std::vector<Handle> parts, std::size_t axis) {
  Handle first = parts[0];
  std::erase_if(parts, [&](const Handle& part) { return shape(part)[axis] == 0; });
  if (parts.empty()) return first;
  // The gradient of a chain of writes is as long a chain, while that of a `Concatenate` is views.
  if (parts.size() > max_parts && std::ranges::none_of(parts, runtime::Tape::is_followed)) {
    const ir::Type type = joined_type(name, parts, axis);
    const std::int64_t contiguous = ir::element_count(spliced(type.shape, 0, axis, {}));
    const auto is_like_first = [&](const Handle& part) {
      return part.get()->is_stored() && shape(part) == shape(parts[0]);
    };
    const bool one_by_one =
        parts.size() > max_parts_in_a_plan && !std::ranges::all_of(parts, is_like_first);
    if (type.count() > 0 && (one_by_one || contiguous / std::ssize(parts) >= long_part)) {
      return join_in_place(type, parts, axis, one_by_one);
    }
  }
  while (parts.size() > 1) {
    std::vector<Handle> groups;
    for (std::size_t at = 0; at < parts.size(); at += max_parts) {
      const std::size_t size = std::min(max_parts, parts.size() - at);
      groups.push_back(join_few(name, std::span(parts).subspan(at, size), axis));
    }
    parts = std::move(groups);
  }
  return std::move(parts[0]);
}

Handle join_checked(std::string_view name, std::vector<Handle> parts, std::int64_t axis) {
  require_parts(name, parts);
  const std::size_t along = axis_of(name, parts[0], axis);
  const Shape& first = shape(parts[0]);
  for (const Handle& part : parts) {
    if (rank(part) != first.size() || spliced(shape(part), along, 1, first[along]) != first) {
      fail<ShapeError>("{}: the shapes {} and {} cannot be joined along axis {}", name,
                       to_string(first), to_string(shape(part)), axis);
    }
  }
  return join(name, std::move(parts), along);
}

}  // namespace

Handle concatenate(std::vector<Handle> parts, std::int64_t axis) {
  return join_checked("concatenate", std::move(parts), axis);
}

Handle hstack(std::vector<Handle> parts) {
  require_parts("hstack", parts);
  for (Handle& part : parts) {
    if (rank(part) == 0) part = reshaped(std::move(part), 1);
  }
  const std::int64_t axis = rank(parts[0]) == 1 ? 0 : 1;
  return join_checked("hstack", std::move(parts), axis);
}

Handle vstack(std::vector<Handle> parts) {
  require_parts("vstack", parts);
  for (Handle& part : parts) {
    if (rank(part) < 2) part = reshaped(part, {1, count(part)});
  }
  return join_checked("vstack", std::move(parts), 0);
}

Handle stack(std::vector<Handle> parts, std::int64_t axis) {
  require_parts("stack", parts);
  const std::size_t along = axis_of("stack", parts[0], axis, 1);
  const Shape first = shape(parts[0]);
  for (Handle& part : parts) {
    if (shape(part) != first) {
      fail<ShapeError>("stack: the shapes {} and {} differ", to_string(first),
                       to_string(shape(part)));
    }
    part = reshaped(std::move(part), spliced(first, along, 0, 1));
  }
  return join("stack", std::move(parts), along);
}

std::vector<Handle> unstack(const Handle& x, std::int64_t axis) {
  const std::size_t along = axis_of("unstack", x, axis);
  if (shape(x)[along] == 0) return {};
  std::vector<Handle> parts = split(x, shape(x)[along], axis);
  for (Handle& part : parts) part = reshaped(std::move(part), spliced(shape(x), along, 1, {}));
  return parts;
}

std::vector<Handle> broadcast_arrays(std::vector<Handle> values) {
  Shape common;
  for (const Handle& value : values)
    common = common_shape("broadcast_arrays", common, shape(value));
  for (Handle& value : values) value = expanded("broadcast_arrays", std::move(value), common);
  return values;
}

std::vector<Handle> split(const Handle& x, std::int64_t sections, std::int64_t axis) {
  const std::int64_t extent = shape(x)[axis_of("split", x, axis)];
  if (sections <= 0) fail<ValueError>("split: {} is not a positive number of sections", sections);
  if (extent % sections != 0) {
    fail<ShapeError>("split: axis {} of the shape {} does not divide into {} equal sections", axis,
                     to_string(shape(x)), sections);
  }
  Integers positions;
  allocate_on_host("split", std::min(sections, INT64_MAX / 8) * 8,
                   [&] { positions.values.reserve(sections); });
  for (std::int64_t i = 1; i < sections; ++i) positions.values.push_back(i * (extent / sections));
  return split_at(x, positions, axis);
}

std::vector<Handle> split_at(const Handle& x, const Integers& positions, std::int64_t axis) {
  const std::size_t along = axis_of("split", x, axis);
  std::vector<Handle> parts;
  Bound start;
  for (std::size_t i = 0; i <= positions.values.size(); ++i) {
    const Bound stop = i < positions.values.size() ? Bound(positions.values[i]) : Bound();
    parts.push_back(sliced(x, along, range_of(slice(start, stop), shape(x)[along])));
    start = stop;
  }
  return parts;
}

}  // namespace detail::ops

#define KILN_JOIN_LIST(T)                                                                       \
  Tensor<T> concatenate(std::initializer_list<Tensor<T>> parts, detail::Integer axis) {         \
    return concatenate(std::span(parts), axis);                                                 \
  }                                                                                             \
  Tensor<T> stack(std::initializer_list<Tensor<T>> parts, detail::Integer axis) {               \
    return stack(std::span(parts), axis);                                                       \
  }                                                                                             \
  Tensor<T> hstack(std::initializer_list<Tensor<T>> parts) { return hstack(std::span(parts)); } \
  Tensor<T> vstack(std::initializer_list<Tensor<T>> parts) { return vstack(std::span(parts)); }
KILN_ELEMENT_TYPES(KILN_JOIN_LIST)
#undef KILN_JOIN_LIST

}  // namespace kiln
