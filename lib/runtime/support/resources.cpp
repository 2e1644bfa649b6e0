#include "runtime/support/resources.hpp"

#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace kiln::detail::runtime {

const Quotas& quotas() {
  static const Quotas found = read_quotas();
  return found;
}

cpu_set_t allowed_processors() {
  cpu_set_t allowed{};
  // Under OMP_PROC_BIND, OpenMP has bound the main thread to the first of its places.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> processors(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, processors.data());
    for (const int processor : processors) CPU_SET(processor, &allowed);
  }
  if (CPU_COUNT(&allowed) == 0) sched_getaffinity(getpid(), sizeof allowed, &allowed);
  return allowed;
}

int usable_cores() {
  static const int cores = [] {
    const cpu_set_t allowed = allowed_processors();
    const int count = std::max(CPU_COUNT(&allowed), 1);
    return std::min(count, quotas().cores.value_or(count));
  }();
  return cores;
}

bool can_map(std::int64_t bytes) noexcept {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return false;
  munmap(mapping, bytes);
  return true;
}

}  // namespace kiln::detail::runtime
