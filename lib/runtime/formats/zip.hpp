#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/formats/reader.hpp"

struct zip;

namespace kiln::detail::runtime {

/// A ZIP archive that is open for reading. Its entries are known to fit in the file side by side,
/// and to claim no more bytes than they could unpack to.
class ZipArchive {
 public:
  struct Entry {
    std::uint64_t index = 0;
    std::string name;
    std::int64_t packed_bytes = 0, bytes = 0;
  };

  explicit ZipArchive(const std::string& path);

  /// All but the folders.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Reading the last byte also checks the entry's length and its checksum.
  [[nodiscard]] std::unique_ptr<Reader> open(const Entry& entry) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Entry> entries_;
};

/// An entry to be written: its name in UTF-8, and its bytes in two parts.
struct ZipItem {
  std::string name, head;
  std::string_view body;
};

/// Writes an archive without compression. The same items always give the same bytes.
void write_zip(const File& file, std::span<const ZipItem> items);

}  // namespace kiln::detail::runtime
