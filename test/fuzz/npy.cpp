// Any file is either refused with an `IoError`, or gives a tensor that is no larger than the file.

#include "kiln/npy.hpp"

#include "input_file.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "runtime/graph/pending.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kiln::detail;
  const kiln::DeviceScope on_cpu{kiln::device("cpu")};
  try {
    const Handle tensor = load_npy(file_holding(data, size), std::nullopt);
    if (runtime::type_of(tensor).bytes() > static_cast<std::int64_t>(size)) std::abort();
  } catch (const kiln::IoError&) {
    return 0;
  }
  return 0;
}
