#pragma once

#include <cstdint>
#include <functional>
#include <span>

// All of the CPU's parallel work goes through here, that of vendors' libraries too. OpenMP's
// settings say how many threads a caller wants, but Kiln starts no OpenMP team.

namespace kiln::detail::runtime::cpu {

/// As many threads as a parallel region that began here would have. Unless `OMP_NUM_THREADS` says
/// otherwise, that is no more than the process's quota of cores.
int wanted_threads();

/// Calls `body` for each piece, with a kernel's stack, on this thread and on others that are free.
void parallel_for(std::int64_t pieces, const std::function<void(std::int64_t)>& body);

/// A compiled kernel, which runs the groups [first, last).
using Entry = void (*)(const std::uint64_t* arguments, std::int32_t first, std::int32_t last);

/// Runs every group and waits: on several threads if `work_ns` repays waking them, else here.
void run_groups(Entry entry, const std::uint64_t* arguments, std::int64_t groups, double work_ns);

/// The same for a batch, whose rows of arguments each end with the number of their first group.
void run_batch(Entry entry, std::span<const std::uint64_t> rows, std::size_t row_length,
               std::int64_t groups, double work_ns);

}  // namespace kiln::detail::runtime::cpu
