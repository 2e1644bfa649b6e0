#include "runtime/support/hash.hpp"

#define XXH_INLINE_ALL
#include <link.h>
#include <xxhash.h>

#include <cstring>
#include <string>
#include <vector>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

using Segment = ElfW(Phdr);

std::string_view contents(const dl_phdr_info& object, const Segment& segment) {
  return {reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

std::string_view find_build_id(std::string_view notes, std::int64_t alignment) {
  ElfW(Nhdr) note;
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = round_up(std::int64_t{sizeof note} + note.n_namesz, alignment);
    const std::size_t end = start + round_up(note.n_descsz, alignment);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return notes.substr(start, note.n_descsz);
    notes.remove_prefix(end);
  }
  return {};
}

/// If the object holds this code, digests its build id or, where the linker wrote none, the code.
int identify_if_ours(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const auto here = reinterpret_cast<std::uintptr_t>(&identify_if_ours) - object->dlpi_addr;
  std::string_view code;
  std::string_view id;
  for (const Segment& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz) {
      code = contents(*object, segment);
    } else if (segment.p_type == PT_NOTE && id.empty()) {
      id = find_build_id(contents(*object, segment), segment.p_align == 8 ? 8 : 4);
    }
  }
  if (code.empty()) return 0;
  *static_cast<Digest*>(result) = digest(id.empty() ? code : id);
  return 1;
}

}  // namespace

Digest digest(std::string_view bytes) {
  const XXH128_hash_t result = XXH3_128bits(bytes.data(), bytes.size());
  return {result.high64, result.low64};
}

Digest digest(const kernel::Kernel& kernel) {
  std::vector<std::int64_t> words;
  const auto put = [&](auto... fields) {
    (words.push_back(static_cast<std::int64_t>(fields)), ...);
  };
  const auto put_list = [&](const auto& list) {
    put(list.size());
    for (const auto item : list) put(item);
  };
  // The bindings name every field, so that a new one cannot be left out of the key.
  const auto& [name, group_size, arrays, parameters, code, instances] = kernel;
  put_list(name);
  put_list(parameters);
  put(group_size, instances, arrays.size());
  for (const auto& [space, element, size, written, has_margins] : arrays)
    put(space, element, size, written, has_margins);
  for (const auto& [opcode, type, operands, imm, op, access, pattern] : code) {
    const auto& [array, stride, aligned, streaming, ordering, transposed, source] = access;
    put(opcode, type.element, type.lanes, imm, op, array, stride, aligned, streaming, ordering);
    put(transposed, source);
    put_list(operands);
    put_list(pattern);
  }
  return digest(std::string_view(reinterpret_cast<const char*>(words.data()),
                                 words.size() * sizeof words[0]));
}

std::uint64_t hash(std::span<const std::uint64_t> words) {
  return XXH3_64bits(words.data(), words.size_bytes());
}

Digest build_id() {
  static const Digest id = [] {
    Digest found;
    if (dl_iterate_phdr(identify_if_ours, &found) == 0) fail("Kiln cannot find its own code");
    return found;
  }();
  return id;
}

}  // namespace kiln::detail::runtime
