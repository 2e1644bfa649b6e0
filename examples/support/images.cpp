#include "support/images.hpp"

#include <zlib.h>

#include <array>
#include <kiln/create.hpp>
#include <kiln/views.hpp>
#include <memory>
#include <stdexcept>
#include <vector>

namespace example {
namespace {

namespace kl = kiln;
using Bytes = kl::Tensor<std::uint8_t>;

/// Reads a gzipped IDX file of bytes: a type, a rank, big-endian extents, then the elements.
Bytes read_idx(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("cannot open " + path + " (see dataset-fashion-mnist)");
  const auto read = [&](auto& bytes) {
    if (gzfread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) {
      throw std::runtime_error(path + " is damaged or cut short");
    }
  };
  std::array<std::uint8_t, 4> word{};
  read(word);
  if (word[0] != 0 || word[1] != 0 || word[2] != 8) {
    throw std::runtime_error(path + " is not an IDX file of bytes");
  }
  kl::Shape shape;
  std::uint64_t count = 1;
  for (int rank = word[3]; rank > 0; --rank) {
    read(word);
    shape.push_back(std::uint32_t(word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3]));
    count *= shape.back();
    if (count >> 32 != 0) throw std::runtime_error(path + " claims more than 4 GB");
  }
  std::vector<std::uint8_t> elements(count);
  read(elements);
  return kl::tensor(elements, shape);
}

}  // namespace

Images read_images(const std::string& prefix) {
  const Bytes labels = read_idx(prefix + "-labels-idx1-ubyte.gz");
  return {kl::reshape(read_idx(prefix + "-images-idx3-ubyte.gz"), {labels.size(), -1}), labels};
}

}  // namespace example
