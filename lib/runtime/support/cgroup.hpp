#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace kiln::detail::runtime {

/// What the control groups of a process allow it. A container sees all of the machine's cores and
/// memory, but is stopped for the rest of a period once it has used its time, and is killed once it
/// has used its memory.
struct Quotas {
  std::optional<int> cores;  ///< rounded up
  std::optional<std::int64_t> memory_bytes;
};

/// The tightest limits of this process's groups and of their ancestors, under version 1 or 2.
/// `root` holds `proc` and the mount points. What cannot be read is no limit.
Quotas read_quotas(const std::filesystem::path& root = "/");

}  // namespace kiln::detail::runtime
