#pragma once

#include <cstdint>

namespace kiln::detail::runtime::cpu {

/// A compiled kernel, which runs the groups [first, last).
using Entry = void (*)(const std::uint64_t* arguments, std::int32_t first, std::int32_t last);

/// Runs every group and waits: on OpenMP's threads if `work_ns` repays waking them, else here.
void run_groups(Entry entry, const std::uint64_t* arguments, std::int64_t groups, double work_ns);

}  // namespace kiln::detail::runtime::cpu
