// Any file is either refused with an `IoError`, or gives no more than deflate can make of it.

#include "archive.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_archive([](const std::string& path) { return kiln::load_npz(path); }, data, size, 1032);
  return 0;
}
