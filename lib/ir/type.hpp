#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/detail/dtype.hpp"
#include "kiln/shape.hpp"

namespace kiln::detail::ir {

/// The name in IR text: `bool`, `i32`, `f64`.
std::string_view name_of(DType dtype);

std::int64_t element_count(const Shape& shape);

/// Elements between neighbours along each axis of a row-major tensor.
std::vector<std::int64_t> row_major_strides(const Shape& shape);

/// The shape that both broadcast to by NumPy's rule, if there is one.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// The type of a tensor.
struct Type {
  DType dtype = DType::f32;
  Shape shape;

  [[nodiscard]] std::int64_t count() const { return element_count(shape); }
  [[nodiscard]] std::int64_t bytes() const { return count() * size_of(dtype); }
  bool operator==(const Type&) const = default;
};

/// The type in IR text: `f32[2, 3]`, or `f32[]` for rank 0.
std::string to_string(const Type& type);

}  // namespace kiln::detail::ir
