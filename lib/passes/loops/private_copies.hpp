#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ir/target.hpp"
#include "kiln/detail/dtype.hpp"

// When each group of a scatter may combine its values in a copy of the target that is on chip.

namespace kiln::detail::passes {

/// The elements of a copy. Targets of similar sizes share a kernel.
inline std::int64_t private_copy_size(std::int64_t count) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 64))));
}

/// The bytes that all the copies of one group may take.
inline std::int64_t private_copy_room(const ir::Target& target) {
  return target.is_gpu() ? target.shared_bytes * 2 / 3 : 32 << 10;
}

/// Only integers give the same result in any order. A GPU's atomics on shared memory are single
/// instructions for 32 bits, and loops for 64.
inline bool can_privatize(DType dtype, std::int64_t count, const ir::Target& target) {
  const bool has_atomics =
      size_of(dtype) == 4 || (size_of(dtype) == 8 && !target.is_gpu() && target.wide_atomics);
  return is_integer(dtype) && has_atomics && count > 0 &&
         private_copy_size(count) <= private_copy_room(target) / size_of(dtype);
}

/// The fewest values for which a group's copy is worth filling and merging.
inline std::int64_t least_values_to_privatize(std::int64_t count) {
  return std::max<std::int64_t>(8 * private_copy_size(count), 1 << 13);
}

}  // namespace kiln::detail::passes
