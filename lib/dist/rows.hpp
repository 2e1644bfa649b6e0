#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "ir/support.hpp"
#include "kiln/dist.hpp"
#include "kiln/join.hpp"
#include "kiln/selection.hpp"

// Arithmetic on axis 0.

namespace kiln::detail::collective {

using dist::Part;

inline std::int64_t end_of(Part part) { return part.first + part.count; }

/// From `first` to before `end`, or none.
inline Part between(std::int64_t first, std::int64_t end) {
  return {first, std::max<std::int64_t>(end - first, 0)};
}

inline Part overlap(Part a, Part b) {
  return between(std::max(a.first, b.first), std::min(end_of(a), end_of(b)));
}

inline Part even_part(std::int64_t count, std::int64_t rank, std::int64_t size) {
  const std::int64_t each = count / size, extra = count % size;
  return {(rank * each) + std::min(rank, extra), each + (rank < extra ? 1 : 0)};
}

inline std::int64_t row_count(std::string_view operation, const Handle& x) {
  if (shape_of(x).empty()) fail<ShapeError>("{}: the shape () has no axis 0", operation);
  return shape_of(x)[0];
}

inline Shape with_rows(Shape shape, std::int64_t rows) {
  shape[0] = rows;
  return shape;
}

inline std::int64_t row_bytes(const Shape& shape, DType dtype) {
  std::int64_t bytes = size_of(dtype);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) bytes *= shape[axis];
  return bytes;
}

inline Handle take_rows(const Handle& x, Part rows) {
  if (rows.count == shape_of(x)[0]) return x;
  return Selected(x, {Subscript::of(slice(rows.first, end_of(rows)))}).take();
}

}  // namespace kiln::detail::collective
