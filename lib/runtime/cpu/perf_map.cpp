#include "runtime/cpu/perf_map.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cstdint>

#include "kiln/error.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/file.hpp"

namespace kiln::detail::runtime::cpu {
namespace {

bool is_wanted() {
  // perf sets this variable for the programs that it starts.
  return flag_variable("KILN_PERF_MAP").value_or(!variable("PERF_BUILDID_DIR").empty());
}

template <class T>
T read_at(const std::string& object, std::size_t offset) {
  T value{};
  object.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

std::uint64_t code_bytes(const std::string& object) {
  const auto header = read_at<Elf64_Ehdr>(object, 0);
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(object, header.e_shoff + (i * header.e_shentsize));
    if ((section.sh_flags & SHF_EXECINSTR) != 0) bytes += section.sh_size;
  }
  return bytes;
}

}  // namespace

void name_for_perf(const std::string& name, const void* entry, const std::string& object) {
  if (!is_wanted()) return;
  try {
    // perf looks nowhere else.
    const File map(fmt::format("/tmp/perf-{}.map", ::getpid()),
                   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR);
    map.write(fmt::format("{:x} {:x} {}\n", std::bit_cast<std::uintptr_t>(entry),
                          code_bytes(object), name));
  } catch (const IoError& error) {
    log(Verbosity::events, "perf will not know {}: {}", name, error.what());
  }
}

}  // namespace kiln::detail::runtime::cpu
