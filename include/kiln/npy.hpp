#pragma once

#include <optional>
#include <string>

#include "kiln/tensor.hpp"

namespace kiln {
namespace detail {

/// Without a type, takes the file's own.
[[nodiscard]] KILN_API Handle load_npy(const std::string& path, std::optional<DType> dtype);
KILN_API void save_npy(const std::string& path, const Handle& value);

}  // namespace detail

/// Reads a NumPy `.npy` file onto the current device: any version, byte order and element order.
/// Throws `IoError` if it cannot be read, is damaged, or holds another type than `T`.
template <Element T>
[[nodiscard]] Tensor<T> load_npy(const std::string& path) {
  return detail::wrap<T>(detail::load_npy(path, detail::dtype_of<T>));
}

/// Writes a NumPy `.npy` file. If it throws, what was at `path` is unchanged. NumPy has no
/// `bfloat16`, so that is written as two raw bytes (`V2`).
template <TensorLike X>
void save_npy(const std::string& path, const X& x) {
  detail::save_npy(path, detail::handle_of(x));
}

}  // namespace kiln
