#include "support/source_file.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace kiln::test {

std::string source_path(const std::string& path) {
  const std::string in_tree = KILN_SOURCE_DIR "/" + path;
  return std::filesystem::exists(in_tree) ? in_tree : path;
}

std::string source_file(const std::string& path) {
  std::ifstream file(source_path(path), std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace kiln::test
