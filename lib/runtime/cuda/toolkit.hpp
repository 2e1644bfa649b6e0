#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/gpu/library.hpp"

// Finding the CUDA toolkit's libraries. Which ones serve a GPU depends on it and on its driver, and
// not on the headers that Kiln was built with: the functions that Kiln calls have the same binary
// interface in CUDA 12 and 13.

namespace kiln::detail::runtime::cuda {

/// The major versions of CUDA whose libraries can serve a GPU of this compute capability (times
/// ten), newest first. A driver runs no code from a later major version, and CUDA 13 dropped Volta.
inline std::vector<int> usable_majors(int architecture = 90, int driver_major = 13) {
  std::vector<int> majors;
  for (int major = architecture < 75 ? 12 : driver_major; major >= 12; --major)
    majors.push_back(major);
  return majors;
}

struct ToolkitLibrary {
  std::string_view title;  ///< as NVIDIA names it
  std::string_view file;   ///< without its version
  std::string_view wheel;  ///< its folder among NVIDIA's Python packages
  int lag = 0;             ///< how far its own major version is behind CUDA's
};

inline constexpr ToolkitLibrary nvrtc_library{"NVRTC", "libnvrtc.so", "cuda_nvrtc"};
inline constexpr ToolkitLibrary cublas_library{"cuBLASLt", "libcublasLt.so", "cublas"};
inline constexpr ToolkitLibrary cudnn_library{"cuDNN", "libcudnn.so", "cudnn"};
inline constexpr ToolkitLibrary full_cublas_library{"cuBLAS", "libcublas.so", "cublas"};
inline constexpr ToolkitLibrary cusolver_library{"cuSOLVER for CUDA", "libcusolver.so", "cusolver",
                                                 1};
inline constexpr ToolkitLibrary cufft_library{"cuFFT for CUDA", "libcufft.so", "cufft", 1};

/// Opens the first of these major versions that is installed. Each is looked for by the loader,
/// then under `CUDA_HOME`, `CUDA_PATH` and /usr/local. Throws a `DeviceError` that says what to
/// install.
SharedLibrary open_library(const ToolkitLibrary& library, const std::vector<int>& majors);

}  // namespace kiln::detail::runtime::cuda
