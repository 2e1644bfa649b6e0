// Any file is either refused with an `IoError`, or gives tensors that are no larger than it.

#include "archive.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_archive([](const std::string& path) { return kiln::load_safetensors(path); }, data, size,
                1);
  return 0;
}
