// A .npz file is a ZIP archive of .npy files. All of its entries are checked before memory is taken
// for the first.

#include <algorithm>
#include <set>

#include "ir/support.hpp"
#include "kiln/archives.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/writer.hpp"
#include "runtime/formats/zip.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln {
namespace detail::runtime {
namespace {

constexpr std::string_view suffix = ".npy";

/// An entry that claims to grow by more than this is unpacked once for nothing, to see that it
/// does.
constexpr std::int64_t trusted_growth = 4;

std::string key_of(const ZipArchive::Entry& entry) {
  return entry.name.substr(0,
                           entry.name.size() - (entry.name.ends_with(suffix) ? suffix.size() : 0));
}

std::string context_of(const ZipArchive::Entry& entry) {
  return fmt::format("the entry '{}'", excerpt(entry.name));
}

void check_entry(const ZipArchive& archive, const ZipArchive::Entry& entry) {
  const std::unique_ptr<Reader> reader = archive.open(entry);
  const NpyHeader header = read_npy_header(*reader);
  if (reader->left() != header.type.bytes()) {
    fail<IoError>("it has {} bytes of elements, but its header says {}", reader->left(),
                  header.type.bytes());
  }
  if (entry.bytes <= trusted_growth * entry.packed_bytes) return;
  std::vector<char> scratch(std::min<std::int64_t>(reader->left(), 1 << 18));
  while (reader->left() > 0)
    reader->read(scratch.data(), std::min(reader->left(), std::ssize(scratch)));
}

std::map<std::string, AnyTensor> read_npz(const std::string& path) {
  const ZipArchive archive(path);
  std::set<std::string> keys;
  for (const ZipArchive::Entry& entry : archive.entries()) {
    if (!keys.insert(key_of(entry)).second) {
      fail<IoError>("it has two entries named '{}'", excerpt(key_of(entry)));
    }
    in_context(context_of(entry), [&] { check_entry(archive, entry); });
  }
  std::map<std::string, AnyTensor> tensors;
  for (const ZipArchive::Entry& entry : archive.entries()) {
    in_context(context_of(entry), [&] {
      const std::unique_ptr<Reader> reader = archive.open(entry);
      const NpyHeader header = read_npy_header(*reader);
      tensors.emplace(key_of(entry), Access::make<AnyTensor>(header.type.dtype,
                                                             read_npy_elements(*reader, header)));
    });
  }
  return tensors;
}

}  // namespace
}  // namespace detail::runtime

using namespace detail;
using namespace detail::runtime;

std::map<std::string, AnyTensor> load_npz(const std::string& path) {
  return in_context(fmt::format("load_npz('{}')", path), [&] { return read_npz(path); });
}

void save_npz(const std::string& path, const std::map<std::string, AnyTensor>& tensors) {
  compute_all(tensors);
  std::vector<HostElements> elements;
  std::vector<ZipItem> items;
  for (const auto& [name, tensor] : tensors) {
    const Handle& value = Access::peek(tensor);
    items.push_back({name + std::string(suffix), npy_preamble(type_of(value)),
                     elements.emplace_back(value).bytes()});
  }
  in_context(fmt::format("save_npz('{}')", path),
             [&] { save_file(path, [&](const File& file) { write_zip(file, items); }); });
}

}  // namespace kiln
