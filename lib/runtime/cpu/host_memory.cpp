#include "runtime/cpu/host_memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <new>

namespace kiln::detail::runtime::cpu {
namespace {

constexpr std::align_val_t cache_line{64};
constexpr std::size_t huge_page = 2 << 20;
constexpr std::size_t min_mapped = 2 * huge_page;

// If all large buffers began on a huge page, element i of each would fall into one set of every
// cache, and a kernel with many operands would evict its own data. So their starts are staggered.
constexpr std::size_t stagger_step = 4096 + (5 * 64);
constexpr std::size_t stagger_count = 13;

/// Whole pages of any size up to 64 KB, with room for the stagger.
std::size_t mapped_size(std::size_t bytes) {
  constexpr std::size_t page = 64 << 10;
  return (bytes + (stagger_step * stagger_count) + page - 1) / page * page;
}

std::size_t past_huge_page(const void* address) {
  return std::bit_cast<std::uintptr_t>(address) % huge_page;
}

void* map_huge(std::size_t bytes) {
  const std::size_t size = mapped_size(bytes);
  void* mapping =
      mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::size_t skipped = (huge_page - past_huge_page(mapping)) % huge_page;
  std::byte* start = static_cast<std::byte*>(mapping) + skipped;
  if (skipped != 0) munmap(mapping, skipped);
  munmap(start + size, huge_page - skipped);
  madvise(start, size, MADV_HUGEPAGE);  // only a hint: small pages work too

  static std::atomic<std::size_t> count = 0;
  return start + (stagger_step * (count.fetch_add(1, std::memory_order_relaxed) % stagger_count));
}

}  // namespace

void* allocate_host(std::int64_t bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  return size < min_mapped ? operator new(size, cache_line, std::nothrow) : map_huge(size);
}

void free_host(void* memory, std::int64_t bytes) noexcept {
  const auto size = static_cast<std::size_t>(bytes);
  if (size < min_mapped) {
    operator delete(memory, cache_line);
  } else {
    munmap(static_cast<std::byte*>(memory) - past_huge_page(memory), mapped_size(size));
  }
}

}  // namespace kiln::detail::runtime::cpu
