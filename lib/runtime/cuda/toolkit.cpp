#include "runtime/cuda/toolkit.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace kiln::detail::runtime::cuda {
namespace {

std::vector<std::string> roots_of(int major) {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* root = secure_getenv(variable);
    if (root != nullptr && *root != '\0') roots.emplace_back(root);
  }
  // Where two toolkits are installed, the plain name leads to only one of them.
  roots.insert(roots.end(), {"/usr/local/cuda", fmt::format("/usr/local/cuda-{}", major)});
  return roots;
}

}  // namespace

SharedLibrary open_library(const ToolkitLibrary& library, const std::vector<int>& majors) {
  std::vector<std::string> paths;
  for (const int major : majors) {
    const std::string file = fmt::format("{}.{}", library.file, major - library.lag);
    paths.push_back(file);
    // A root is a toolkit, one Python wheel, or the folder `nvidia` that holds the wheels: one for
    // each library of CUDA 12, and one for all of CUDA 13.
    const std::vector<std::string> folders{"lib64", "lib", fmt::format("{}/lib", library.wheel),
                                           fmt::format("cu{}/lib", major)};
    for (const std::string& root : roots_of(major)) {
      for (const std::string& folder : folders)
        paths.push_back(fmt::format("{}/{}/{}", root, folder, file));
    }
  }
  return {paths, fmt::format("install {} {}, or set CUDA_HOME to where it is", library.title,
                             fmt::join(majors, " or "))};
}

}  // namespace kiln::detail::runtime::cuda
