#include "runtime/support/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "ir/support.hpp"

namespace kiln::detail::runtime {

File::File(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail_to("open");
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

struct stat File::status() const {
  struct stat result{};
  if (::fstat(descriptor_, &result) != 0) fail_to("examine");
  return result;
}

void File::read(void* data, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = ::read(descriptor_, static_cast<char*>(data) + done, bytes - done);
    if (count == 0) fail<IoError>("cannot read '{}': it ends too soon", path_.string());
    if (count < 0 && errno != EINTR) fail_to("read");
    if (count > 0) done += count;
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to("write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

std::int64_t File::seek(std::int64_t offset, int whence) const {
  const off_t position = ::lseek(descriptor_, offset, whence);
  if (position < 0) fail_to("seek in");
  return position;
}

void File::set_mode(mode_t mode) const {
  if (::fchmod(descriptor_, mode) != 0) fail_to("set the mode of");
}

void File::touch() const noexcept { ::futimens(descriptor_, nullptr); }

void File::flush() const {
  if (::fdatasync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to("write");
}

void File::fail_to(std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  fail<IoError>("cannot {} '{}': {}", action, path_.string(), reason);
}

void replace_file(const std::filesystem::path& path, const std::function<void(const File&)>& write,
                  const ReplaceOptions& options) {
  std::random_device random;
  const auto partial =
      path.parent_path() / fmt::format(".kiln-{:08x}{:08x}{}", random(), random(), partial_suffix);
  File file(partial, O_WRONLY | O_CREAT | O_EXCL, options.mode);
  try {
    if (struct stat old{}; ::stat(path.c_str(), &old) == 0) file.set_mode(old.st_mode & 0777);
    write(file);
    if (options.durable) file.flush();
    file.close();
    std::error_code error;
    std::filesystem::rename(partial, path, error);
    if (error) fail<IoError>("cannot replace '{}': {}", path.string(), error.message());
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
}

}  // namespace kiln::detail::runtime
