#pragma once

#include <cstdint>
#include <kiln/tensor.hpp>
#include <string>

namespace example {

/// Where Debian's dataset-fashion-mnist puts the data, which is by Zalando Research (MIT licence).
inline constexpr const char* fashion_mnist_folder = "/usr/share/datasets/fashion-mnist";

struct Images {
  kiln::Tensor<std::uint8_t> pixels;  ///< (image, pixel)
  kiln::Tensor<std::uint8_t> labels;  ///< (image)
};

/// Reads the two gzipped IDX files whose paths start with `prefix`, such as `FOLDER/train`.
Images read_images(const std::string& prefix);

}  // namespace example
