#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

namespace kiln::detail::runtime {

/// An open file. Every failure is an `IoError` that names it.
class File {
 public:
  /// The flags and the mode are those of `open`.
  File(std::filesystem::path path, int flags, mode_t mode = 0);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] struct stat status() const;
  /// Reads exactly this many bytes.
  void read(void* data, std::size_t bytes) const;
  void write(std::string_view bytes) const;
  /// Moves the position as `lseek` does, and gives the new one.
  std::int64_t seek(std::int64_t offset, int whence) const;
  void set_mode(mode_t mode) const;
  /// Sets the time of its last change to now, if it can.
  void touch() const noexcept;
  /// Waits until what was written is on the disk.
  void flush() const;
  /// Closes it early, in order to hear of a write that failed late.
  void close();

 private:
  [[noreturn]] void fail_to(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

/// What ends the name of a file that `replace_file` is still writing.
inline constexpr std::string_view partial_suffix = ".partial";

struct ReplaceOptions {
  mode_t mode = 0666;    ///< less the umask; a file that is replaced keeps its own
  bool durable = false;  ///< whether the file must be whole even after a power cut
};

/// Writes a file under another name and renames it, so that it is never seen half written.
void replace_file(const std::filesystem::path& path, const std::function<void(const File&)>& write,
                  const ReplaceOptions& options);

}  // namespace kiln::detail::runtime
