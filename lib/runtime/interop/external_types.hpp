#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ir/type.hpp"

namespace kiln::detail::runtime {

/// The size of a type that came from outside; nothing if an extent is negative or the size absurd.
inline std::optional<std::int64_t> checked_bytes(const ir::Type& type) {
  // Extents of 0 count as 1, so that the strides of an empty tensor cannot overflow either.
  std::int64_t bytes = size_of(type.dtype);
  for (const std::int64_t extent : type.shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      return std::nullopt;
    }
  }
  return type.bytes();
}

}  // namespace kiln::detail::runtime
