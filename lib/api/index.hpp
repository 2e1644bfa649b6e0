#pragma once

#include <string_view>
#include <vector>

#include "api/record.hpp"
#include "kiln/index.hpp"

namespace kiln::detail::ops {

/// Some elements of a tensor: a coordinate for each of its axes, which all broadcast to `shape`.
struct Positions {
  Shape shape;
  std::vector<Handle> coordinates;
};

/// Computes a rank-0 `int64_t`, and waits for it.
std::int64_t read_integer(const Handle& x);

Handle gather(Handle x, Positions positions, bool checked = true);

/// `target` with `values`, which have its type and broadcast to the positions, combined in.
Handle scatter(Handle target, Positions positions, Handle values, op::Scatter operation);

/// How often each of 0 to `length` - 1 occurs in `bins`, as `int64_t`. Given weights of the same
/// shape, their sums. Bins that are out of range are dropped.
Handle tally(const Handle& bins, const Handle& weights, std::int64_t length,
             bool deterministic = false);

/// The right side of an assignment to `extents`, in the target's type. As in NumPy, it may have
/// extra leading axes of extent 1. Throws `ShapeError` if it does not broadcast.
Handle assignable(const char* name, Term values, DType type, const Shape& extents);

}  // namespace kiln::detail::ops
