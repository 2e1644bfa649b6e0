#pragma once

#include "api/record.hpp"

namespace kiln::detail::ops {

/// Elements of rows, by their places in sorted order. Each has the shape [ranks, rows].
struct OrderStatistics {
  Handle at;    ///< the element that has this many before it
  Handle next;  ///< the one after that, or the last
};

/// For a matrix with at least one column, and a vector of `int64_t` ranks that are in range. What a
/// row with a NaN gives is one of its elements.
OrderStatistics order_statistics(const Handle& rows, const Handle& ranks);

}  // namespace kiln::detail::ops
