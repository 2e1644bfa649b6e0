#pragma once

#include <cstddef>
#include <functional>

#include "kiln/tensor_like.hpp"

// What Kiln's companion libraries need in order to compute a value outside the graph.

namespace kiln::detail {

/// A stored value whose elements its maker must write, on the device's queue, before sharing it.
struct Unwritten {
  Handle value;
  std::byte* data;
};

/// Takes the memory from the device's pool.
[[nodiscard]] KILN_API Unwritten unwritten(DType dtype, const Shape& shape, const Device& device);

/// Computes the value, and gives its row-major elements on its own device, for work on that
/// device's queue. They last as long as the value.
[[nodiscard]] KILN_API const std::byte* elements_of(const Handle& value);

[[nodiscard]] KILN_API DType element_type(const Handle& value) noexcept;

/// Whether the value follows from an argument of a `grad` that is running.
[[nodiscard]] KILN_API bool is_differentiated(const Handle& value);

/// Says that the new value `y` is a linear function of `x`, with this transpose.
[[nodiscard]] KILN_API Handle with_transpose(const Handle& x, Handle y,
                                             std::function<Handle(const Handle&)> transpose);

}  // namespace kiln::detail
