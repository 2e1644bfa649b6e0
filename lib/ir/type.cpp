#include "ir/type.hpp"

#include <fmt/format.h>

#include <array>
#include <ostream>

#include "ir/support.hpp"

namespace kiln {

void detail::throw_rank_too_high() { fail<ShapeError>("a tensor has at most {} axes", max_rank); }

void detail::throw_integer_too_large(std::uint64_t value) {
  fail<ValueError>("{} is too large for an extent, an axis or an index", value);
}

void detail::throw_no_such_position(std::int64_t position, std::size_t size) {
  fail<IndexError>("[{}] is out of range for a shape or a list of {} axes", position, size);
}

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

namespace detail::ir {

std::string_view name_of(DType dtype) {
  static constexpr std::array names{"bool", "i8",  "i16",  "i32", "i64", "u8",  "u16", "u32",
                                    "u64",  "f16", "bf16", "f32", "f64", "c64", "c128"};
  return names[static_cast<std::size_t>(dtype)];
}

std::int64_t element_count(const Shape& shape) {
  std::uint64_t count = 1;  // unsigned, since huge extents beside a zero may wrap on the way
  for (const std::int64_t extent : shape) count *= static_cast<std::uint64_t>(extent);
  return static_cast<std::int64_t>(count);
}

std::vector<std::int64_t> row_major_strides(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.size());
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return strides;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      return std::nullopt;
    }
  }
  return result;
}

std::string to_string(const Type& type) {
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(type.shape, ", "));
}

}  // namespace detail::ir
}  // namespace kiln
