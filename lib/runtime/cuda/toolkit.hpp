#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace kiln::detail::runtime::cuda {

/// Where to look for a library of the CUDA toolkit. The loader's own search comes first.
inline std::vector<std::string> toolkit_paths(const std::string& file) {
  std::vector<std::string> paths{file};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* root = secure_getenv(variable);
    if (root != nullptr && *root != '\0') paths.push_back(std::string(root) + "/lib64/" + file);
  }
  paths.push_back("/usr/local/cuda/lib64/" + file);
  return paths;
}

}  // namespace kiln::detail::runtime::cuda
