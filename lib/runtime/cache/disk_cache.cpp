#include "runtime/cache/disk_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "ir/support.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/file.hpp"

namespace kiln::detail::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_capacity = 512 << 20;
constexpr std::string_view entry_suffix = ".kernel";
constexpr std::size_t key_digits = 32;

struct Header {
  Digest key, checksum;
};

/// An entry is code that will run, so nobody else may have been able to write it.
bool is_private(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_trusted(const fs::path& folder) {
  struct stat status{};
  return ::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_private(status);
}

void create_private_folders(const fs::path& folder) {
  fs::path path;
  for (const fs::path& part : folder) ::mkdir((path /= part).c_str(), S_IRWXU);
}

struct Listed {
  fs::path path;
  std::int64_t bytes;
  fs::file_time_type used;
  bool partial;
};

std::vector<Listed> list_files(const fs::path& folder) {
  std::vector<Listed> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename().string();
    const bool partial = name.starts_with(".kiln-") && name.ends_with(partial_suffix);
    const bool entry = name.find_first_not_of("0123456789abcdef") == key_digits &&
                       name.substr(key_digits) == entry_suffix;
    if (!entry && !partial) continue;
    std::error_code gone;
    const auto bytes = static_cast<std::int64_t>(it->file_size(gone));
    if (!gone) files.push_back({it->path(), bytes, it->last_write_time(gone), partial});
  }
  return files;
}

fs::path default_folder() {
  if (const fs::path own = variable("KILN_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path xdg = variable("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "kiln";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "kiln";
  return {};
}

}  // namespace

DiskCache DiskCache::from_environment() {
  return {default_folder(), bytes_variable("KILN_CACHE_LIMIT").value_or(default_capacity)};
}

std::optional<std::string> DiskCache::load(const Digest& key) const {
  if (!is_trusted(folder_)) return std::nullopt;
  try {
    const File file(path_of(key), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    const struct stat status = file.status();
    if (!S_ISREG(status.st_mode) || !is_private(status) || status.st_size > capacity_ ||
        status.st_size < std::int64_t{sizeof(Header)}) {
      return std::nullopt;
    }
    Header header;
    file.read(&header, sizeof header);
    std::string binary(status.st_size - sizeof header, '\0');
    file.read(binary.data(), binary.size());
    if (header.key != key || header.checksum != digest(binary)) return std::nullopt;
    file.touch();
    return binary;
  } catch (const IoError&) {
    return std::nullopt;
  }
}

void DiskCache::store(const Digest& key, std::string_view binary) const {
  const auto bytes = static_cast<std::int64_t>(sizeof(Header) + binary.size());
  if (folder_.empty() || bytes > capacity_) return;
  create_private_folders(folder_);
  if (!is_trusted(folder_)) {
    log(Verbosity::events, "not caching in '{}', which is not a folder that only you can write",
        folder_.string());
    return;
  }
  try {
    const Header header{key, digest(binary)};
    ::unlink(path_of(key).c_str());  // a damaged entry must not pass its mode on
    const auto write = [&](const File& file) {
      file.write({reinterpret_cast<const char*>(&header), sizeof header});
      file.write(binary);
    };
    replace_file(path_of(key), write, {.mode = S_IRUSR | S_IWUSR});
  } catch (const IoError& error) {
    log(Verbosity::events, "not caching a kernel: {}", error.what());
  }
  // Listing a full folder is slow. Keys are random, so this does it once for each 1/64 of the
  // capacity that is written, however many processes share the writing.
  const std::int64_t interval = std::max<std::int64_t>(capacity_ / 64, 1);
  if (static_cast<std::int64_t>(key.low % interval) < bytes) shrink_to(capacity_ - (4 * interval));
}

DiskCache::Usage DiskCache::usage() const {
  Usage usage;
  for (const Listed& file : list_files(folder_)) {
    usage.entries += file.partial ? 0 : 1;
    usage.bytes += file.bytes;
  }
  return usage;
}

void DiskCache::shrink_to(std::int64_t bytes) const {
  std::vector<Listed> files = list_files(folder_);
  std::ranges::sort(files, std::greater(), &Listed::used);
  // A partial file as old as this was left by a process that died.
  const auto abandoned = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::int64_t total = 0;
  for (const Listed& file : files) {
    total += file.bytes;
    if (total > bytes || (file.partial && file.used < abandoned)) ::unlink(file.path.c_str());
  }
}

fs::path DiskCache::path_of(const Digest& key) const {
  return folder_ / fmt::format("{:016x}{:016x}{}", key.high, key.low, entry_suffix);
}

}  // namespace kiln::detail::runtime
