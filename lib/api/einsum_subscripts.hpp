#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "api/contraction_order.hpp"

namespace kiln::detail::ops {

/// A label for each axis of a tensor.
using Labels = std::vector<std::size_t>;

/// What a sum of products does with each axis.
struct Einsum {
  std::vector<Labels> inputs;
  Labels output;
  /// By label. An operand may have an extent of 1 in its place, and then broadcasts.
  std::vector<std::int64_t> extents;
};

/// Reads NumPy's notation. Throws `ValueError` if it is malformed, and `ShapeError` if it does not
/// fit the shapes.
Einsum parse_einsum(std::string_view subscripts, std::span<const Shape> shapes);

}  // namespace kiln::detail::ops
