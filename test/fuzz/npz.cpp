// Any file is either refused with an `IoError`, or gives no more than deflate can make of it.

#include "input_file.hpp"
#include "kiln/archives.hpp"
#include "kiln/error.hpp"
#include "runtime/graph/pending.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kiln::detail;
  const kiln::DeviceScope on_cpu{kiln::device("cpu")};
  try {
    std::size_t bytes = 0;
    for (const auto& [name, tensor] : kiln::load_npz(file_holding(data, size))) {
      bytes += runtime::type_of(Access::peek(tensor)).bytes();
    }
    if (bytes > 1032 * size) std::abort();
  } catch (const kiln::IoError&) {
    return 0;
  }
  return 0;
}
