#pragma once

#include <sched.h>

#include <cstdint>

#include "runtime/support/cgroup.hpp"

// How much of the machine this process may use.

namespace kiln::detail::runtime {

/// This process's, as they were when first asked for.
const Quotas& quotas();

/// The processors of the whole program, even if the calling thread is bound to one of them.
cpu_set_t allowed_processors();

/// How many of those the quota lets it keep busy, as it was when first asked for.
int usable_cores();

/// Whether this much more could be mapped now, under `ulimit -v`, `ulimit -d` or strict overcommit.
/// Ask before calling code that aborts or spins when an allocation fails.
bool can_map(std::int64_t bytes) noexcept;

/// A thread takes address space for its stack and for an arena of `malloc`. Where that is scarce,
/// tensors have the better claim to it.
inline bool has_room_for_a_thread() noexcept { return can_map(256 << 20); }

}  // namespace kiln::detail::runtime
