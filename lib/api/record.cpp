#include "api/record.hpp"

#include <algorithm>
#include <limits>

#include "kiln/device.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail::ops {
namespace {

/// So many of the widest elements still have a size in bytes, whatever they are converted to.
constexpr std::int64_t max_count = std::numeric_limits<std::int64_t>::max() / size_of(DType::c128);

}  // namespace

std::string_view cpp_name(DType type) {
  static constexpr std::array names{"bool",     "int8_t",         "int16_t",        "int32_t",
                                    "int64_t",  "uint8_t",        "uint16_t",       "uint32_t",
                                    "uint64_t", "float16",        "bfloat16",       "float",
                                    "double",   "complex<float>", "complex<double>"};
  return names[static_cast<std::size_t>(type)];
}

void require_whole(std::string_view name, const Handle& x) {
  if (!runtime::is_traced(x) || runtime::Tape::is_followed(x)) return;
  if (runtime::Tape::is_element(x)) {
    fail<ValueError>("{}: a lambda's parameters allow element-wise operations only", name);
  }
  fail<ValueError>("{}: a lambda's parameter, and what follows from it, ends with the lambda",
                   name);
}

void check_rank(std::string_view name, std::size_t axes) {
  if (axes > max_rank) {
    fail<ShapeError>("{}: it would take {} axes, and a tensor has at most {}", name, axes,
                     max_rank);
  }
}

void check_shape(std::string_view name, const Shape& extents) {
  std::int64_t total = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 0) {
      fail<ShapeError>("{}: the shape {} has a negative extent", name, to_string(extents));
    }
    // Zeros are passed over, or a reduction could turn an empty tensor into an impossible one.
    if (__builtin_mul_overflow(total, std::max<std::int64_t>(extent, 1), &total) ||
        total > max_count) {
      fail<ShapeError>("{}: the shape {} has too many elements", name, to_string(extents));
    }
  }
}

std::int64_t add_extents(std::string_view name, std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail<ShapeError>("{}: an extent of {} + {} is too large", name, a, b);
  }
  return sum;
}

std::int64_t multiply_extents(std::string_view name, std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail<ShapeError>("{}: an extent of {} * {} is too large", name, a, b);
  }
  return product;
}

Shape common_shape(std::string_view name, const Shape& a, const Shape& b) {
  const std::optional<Shape> common = ir::broadcast_shapes(a, b);
  if (!common) {
    fail<ShapeError>("{}: the shapes {} and {} do not broadcast together", name, to_string(a),
                     to_string(b));
  }
  check_shape(name, *common);
  return *common;
}

std::size_t axis_of(std::string_view name, const Handle& x, std::int64_t axis, std::size_t added) {
  require_whole(name, x);
  if (rank(x) + added > max_rank) {
    fail<ShapeError>("{}: the shape {} has no room for {} more of at most {} axes", name,
                     to_string(shape(x)), added, max_rank);
  }
  const auto axes = static_cast<std::int64_t>(rank(x) + added);
  if (axis < -axes || axis >= axes) {
    fail<ShapeError>("{}: axis {} is out of range for the shape {}", name, axis,
                     to_string(shape(x)));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + axes : axis);
}

std::vector<std::int64_t> axes_of(std::string_view name, const Handle& x, const AxesOrAll& axes,
                                  std::size_t added) {
  require_whole(name, x);
  std::vector<std::int64_t> positions(axes.is_all() ? rank(x) : axes.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const auto axis =
        static_cast<std::int64_t>(axes.is_all() ? i : axis_of(name, x, axes[i], added));
    if (std::count(positions.data(), positions.data() + i, axis) > 0) {
      fail<ShapeError>("{}: axis {} is given twice for the shape {}", name, axis,
                       to_string(shape(x)));
    }
    positions[i] = axis;
  }
  return positions;
}

Shape spliced(const Shape& extents, std::size_t at, std::size_t removed, const Shape& inserted) {
  Shape whole(std::span(extents.begin(), at));
  for (const std::int64_t extent : inserted) whole.push_back(extent);
  for (std::size_t axis = at + removed; axis < extents.size(); ++axis) {
    whole.push_back(extents[axis]);
  }
  return whole;
}

Handle result(const Handle& tuple, std::size_t index, DType type) {
  return record(op::Result{static_cast<std::uint32_t>(index)}, {type, shape(tuple)}, tuple);
}

Handle iota(std::int64_t n) {
  const bool narrow = n <= std::numeric_limits<std::int32_t>::max();
  return record(op::Iota{}, {narrow ? DType::i32 : DType::i64, {n}});
}

Handle iota_beside(const Handle& peer, std::int64_t n) {
  const DeviceScope scope(device_of(peer));
  return iota(n);
}

}  // namespace kiln::detail::ops
