#include "runtime/support/host_bytes.hpp"

#include <sys/sysinfo.h>

#include <new>

#include "ir/support.hpp"

namespace kiln::detail {
namespace {

/// A system that always overcommits would grant such a request, and kill the process that fills it.
bool exceeds_memory_and_swap(std::int64_t bytes) {
  constexpr std::int64_t worth_a_system_call = 64 << 20;
  struct sysinfo host{};
  return bytes > worth_a_system_call && sysinfo(&host) == 0 &&
         std::cmp_greater(bytes / host.mem_unit, host.totalram + host.totalswap);
}

}  // namespace

void allocate_on_host(const char* operation, std::int64_t bytes, void (*allocate)(const void*),
                      const void* closure) {
  const auto refuse = [&] {
    fail<OutOfMemory>("{}: cannot allocate {} bytes of host memory", operation, bytes);
  };
  if (exceeds_memory_and_swap(bytes)) refuse();
  try {
    allocate(closure);
  } catch (const std::bad_alloc&) {
    refuse();
  }
}

}  // namespace kiln::detail
