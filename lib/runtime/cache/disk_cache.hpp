#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/support/hash.hpp"

namespace kiln::detail::runtime {

/// Compiled kernels in a folder that any number of processes share, one file each. An entry appears
/// by a rename and carries a checksum. Nothing that goes wrong here is more than a miss.
class DiskCache {
 public:
  /// An empty path caches nothing.
  DiskCache(std::filesystem::path folder, std::int64_t capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}
  /// In `KILN_CACHE_DIR`, else in the user's XDG cache folder; as large as `KILN_CACHE_LIMIT`.
  static DiskCache from_environment();

  [[nodiscard]] std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, std::string_view binary) const;

  struct Usage {
    std::int64_t entries = 0, bytes = 0;
  };
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  [[nodiscard]] Usage usage() const;
  /// Removes the least recently used entries until at most this many bytes are left. Files that are
  /// not Kiln's are never touched.
  void shrink_to(std::int64_t bytes) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Digest& key) const;

  std::filesystem::path folder_;
  std::int64_t capacity_;
};

}  // namespace kiln::detail::runtime
