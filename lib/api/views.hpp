#pragma once

#include <cstdint>
#include <string_view>

#include "api/record.hpp"
#include "kiln/slice.hpp"
#include "kiln/views.hpp"

// Views for composite operations. Each gives `x` itself where nothing would change.

namespace kiln::detail::ops {

/// The positions `start + step * i` for i below `count`.
struct StridedRange {
  std::int64_t start = 0, step = 1, count = 0;
};

/// What a slice picks from an axis, by Python's rule. Throws `ValueError` for a step of zero.
StridedRange range_of(const Slice& slice, std::int64_t extent);

/// The positions of `range` along one axis.
Handle sliced(Handle x, std::size_t axis, StridedRange range);

/// `x` in a shape that has as many elements.
Handle reshaped(Handle x, const Shape& extents);

/// `x` in a shape that it broadcasts to. Throws `ShapeError` if it does not.
Handle expanded(std::string_view name, Handle x, const Shape& extents);

/// `x` followed by `ones` axes of extent 1, which moves its axes that far left in a broadcast.
Handle with_trailing_ones(Handle x, std::size_t ones);

}  // namespace kiln::detail::ops
