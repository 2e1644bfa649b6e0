#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/type.hpp"
#include "kiln/detail/handle.hpp"
#include "kiln/error.hpp"
#include "runtime/support/file.hpp"

// What the readers of all formats share. Their faults are `IoError`s that do not name the file.

namespace kiln::detail::runtime {

/// Bytes that are read in order. It knows how many there are, so that a part which is too long is
/// refused before memory is taken for it.
class Reader {
 public:
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  [[nodiscard]] std::int64_t left() const { return left_; }
  void require(std::int64_t bytes) const;
  void read(void* data, std::int64_t bytes);
  std::string text(std::int64_t bytes);
  /// An unsigned integer of up to eight bytes, the lowest first.
  std::uint64_t little_endian(int bytes);
  /// Row-major elements, as a tensor on the current device.
  Handle tensor(const ir::Type& type, bool byte_swapped = false);

 protected:
  Reader() = default;
  /// Reads exactly this many bytes.
  virtual void fetch(void* data, std::int64_t bytes) = 0;

  std::int64_t left_ = 0;
};

/// The bytes of a regular file.
class FileReader final : public Reader {
 public:
  explicit FileReader(const std::string& path);

 private:
  void fetch(void* data, std::int64_t bytes) override { file_.read(data, bytes); }

  File file_;
};

/// The start of a file's text, in a form that is safe to show.
std::string excerpt(std::string_view text, std::size_t longest = 100);

/// Calls `action`, and begins the message of its `IoError` with `context`.
template <class F>
auto in_context(std::string_view context, const F& action) {
  try {
    return action();
  } catch (const IoError& error) {
    throw IoError(std::string(context) + ": " + error.what());
  }
}

}  // namespace kiln::detail::runtime
