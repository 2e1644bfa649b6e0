#include "support/source_file.hpp"

#include <fstream>
#include <iterator>
#include <stdexcept>

namespace kiln::test {

std::string source_file(const std::string& path) {
  std::ifstream file(KILN_SOURCE_DIR "/" + path, std::ios::binary);
  if (!file) file.open(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace kiln::test
