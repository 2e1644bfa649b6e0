// A .safetensors file is the length of its header in eight bytes, that header in JSON, and the
// tensors' elements, which fill the rest with no gap and no overlap. Numbers are little-endian.

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "kiln/archives.hpp"
#include "runtime/formats/reader.hpp"
#include "runtime/formats/safetensors_header.hpp"
#include "runtime/formats/writer.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln {
namespace detail::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The safetensors library has the same limit.
constexpr std::uint64_t longest_json = 100'000'000;

std::vector<SafetensorsEntry> read_header(Reader& reader) {
  const std::uint64_t length = reader.little_endian(8);
  if (length > longest_json) {
    const std::string_view start(reinterpret_cast<const char*>(&length), sizeof length);
    if (start == "version ")
      fail<IoError>("it is a Git LFS pointer to the file: run `git lfs pull`");
    fail<IoError>(
        "it is not a .safetensors file: it begins with \"{}\", and not with a header's length",
        excerpt(start));
  }
  return parse_safetensors_header(reader.text(static_cast<std::int64_t>(length)));
}

/// Puts the entries in the order of their elements, which must be exactly the reader's bytes.
void check_layout(std::vector<SafetensorsEntry>& entries, const Reader& reader) {
  std::ranges::sort(entries, {}, [](const SafetensorsEntry& it) {
    return std::pair{it.offset, it.type.bytes()};
  });
  std::int64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.offset != end) {
      fail<IoError>("the tensor '{}' {}: it starts at byte {}, and not at {}", excerpt(entry.name),
                    entry.offset < end ? "overlaps another" : "follows a gap", entry.offset, end);
    }
    end += entry.type.bytes();
  }
  reader.require(end);
  if (end < reader.left()) fail<IoError>("{} bytes follow its last tensor", reader.left() - end);
}

std::map<std::string, AnyTensor> read_safetensors(const std::string& path) {
  FileReader reader(path);
  std::vector<SafetensorsEntry> entries = read_header(reader);
  check_layout(entries, reader);
  std::map<std::string, AnyTensor> tensors;
  for (const SafetensorsEntry& entry : entries) {
    tensors.emplace(entry.name,
                    Access::make<AnyTensor>(entry.type.dtype, reader.tensor(entry.type)));
  }
  return tensors;
}

/// The widest elements come first, so that every tensor is aligned for those who map the file.
std::vector<SafetensorsEntry> layout_of(const std::map<std::string, AnyTensor>& tensors) {
  std::vector<SafetensorsEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors)
    entries.push_back({name, type_of(Access::peek(tensor))});
  std::ranges::stable_sort(entries, std::greater(),
                           [](const SafetensorsEntry& it) { return size_of(it.type.dtype); });
  std::int64_t end = 0;
  for (SafetensorsEntry& entry : entries)
    entry.offset = std::exchange(end, end + entry.type.bytes());
  return entries;
}

void save(const std::string& path, const std::map<std::string, AnyTensor>& tensors) {
  const std::vector<SafetensorsEntry> entries = layout_of(tensors);
  std::string header = format_safetensors_header(entries);
  header.resize(round_up(std::ssize(header), 8), ' ');
  const std::uint64_t length = header.size();
  if (length > longest_json) fail<IoError>("its header would take {} bytes", length);
  compute_all(tensors);
  save_file(path, [&](const File& file) {
    file.write({reinterpret_cast<const char*>(&length), sizeof length});
    file.write(header);
    for (const SafetensorsEntry& entry : entries) {
      file.write(HostElements(Access::peek(tensors.at(entry.name))).bytes());
    }
  });
}

}  // namespace
}  // namespace detail::runtime

using namespace detail::runtime;

std::map<std::string, AnyTensor> load_safetensors(const std::string& path) {
  return in_context(fmt::format("load_safetensors('{}')", path),
                    [&] { return read_safetensors(path); });
}

void save_safetensors(const std::string& path, const std::map<std::string, AnyTensor>& tensors) {
  in_context(fmt::format("save_safetensors('{}')", path), [&] { save(path, tensors); });
}

}  // namespace kiln
