#pragma once

#include <cstdint>

namespace kiln::detail::runtime::cpu {

/// Memory on a 64-byte boundary, in huge pages if there is much of it; null if there is no room.
void* allocate_host(std::int64_t bytes);
/// `bytes` is the size that was asked for.
void free_host(void* memory, std::int64_t bytes) noexcept;

}  // namespace kiln::detail::runtime::cpu
