#pragma once

#include <cstdint>
#include <memory>

#include "kiln/tensor_like.hpp"

namespace kiln::detail::runtime {

/// Uninitialised host memory for a copy of a tensor. Throws `OutOfMemory`, with the operation's
/// name.
inline std::unique_ptr<char[]> host_bytes(const char* operation, std::int64_t bytes) {
  std::unique_ptr<char[]> memory;
  allocate_on_host(operation, bytes,
                   [&] { memory = std::make_unique_for_overwrite<char[]>(bytes); });
  return memory;
}

}  // namespace kiln::detail::runtime
