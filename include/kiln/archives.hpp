#pragma once

#include <map>
#include <string>

#include "kiln/any_tensor.hpp"

// Files of several named tensors. A name is only a key, and is never used as a path. Loading puts
// the tensors on the current device. A save that throws leaves what was at `path` unchanged.

namespace kiln {

/// Reads a NumPy `.npz` file, compressed or not. Throws `IoError` if it cannot be read, is damaged,
/// or holds anything but tensors.
[[nodiscard]] KILN_API std::map<std::string, AnyTensor> load_npz(const std::string& path);

/// Writes an uncompressed NumPy `.npz` file. Each entry is as `save_npy` would write it.
KILN_API void save_npz(const std::string& path, const std::map<std::string, AnyTensor>& tensors);

/// Reads a `.safetensors` file, less its metadata. Throws `IoError` if it cannot be read, is
/// damaged, or holds floats of 8 bits or fewer.
[[nodiscard]] KILN_API std::map<std::string, AnyTensor> load_safetensors(const std::string& path);

/// Writes a `.safetensors` file. The format has no `std::complex<double>`: that is an `IoError`.
KILN_API void save_safetensors(const std::string& path,
                               const std::map<std::string, AnyTensor>& tensors);

}  // namespace kiln
