// Any file is either refused with an `IoError`, or gives a tensor that is no larger than the file.

#include "kiln/npy.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "runtime/graph/pending.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kiln::detail;
  static const int file = memfd_create("fuzz.npy", 0);
  const auto bytes = static_cast<off_t>(size);
  if (ftruncate(file, bytes) != 0 || pwrite(file, data, size, 0) != bytes) std::abort();
  const kiln::DeviceScope on_cpu{kiln::device("cpu")};
  try {
    const Handle tensor = load_npy("/proc/self/fd/" + std::to_string(file), std::nullopt);
    if (runtime::type_of(tensor).bytes() > bytes) std::abort();
  } catch (const kiln::IoError&) {
    return 0;
  }
  return 0;
}
