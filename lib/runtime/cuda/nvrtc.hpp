#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/cuda/toolkit.hpp"

namespace kiln::detail::runtime::cuda {

struct NvrtcOptions {
  int architecture = 90;  ///< the compute capability, times ten
  bool ptx = false;       ///< gives PTX in place of machine code
  bool minimal = true;    ///< leaves out textures and the device runtime, and so starts sooner
};

/// NVIDIA's run-time compiler. It needs neither a GPU nor its driver.
class Nvrtc {
 public:
  /// Opens the first of these major versions that is installed. Throws a `DeviceError` that says
  /// what to install.
  explicit Nvrtc(const std::vector<int>& majors = usable_majors());
  explicit Nvrtc(SharedLibrary library);

  /// As in "12.8".
  [[nodiscard]] std::string version() const;

  /// The version and the options, as part of a cache key.
  [[nodiscard]] std::string describe(const NvrtcOptions& options) const;

  /// What `cuLibraryLoadData` takes: a CUBIN, or PTX if that is asked for or the architecture is
  /// newer than this compiler. Throws a `DeviceError` with the compiler's log.
  [[nodiscard]] std::string compile(const std::string& source, const NvrtcOptions& options) const;

 private:
  struct Api;

  std::shared_ptr<const Api> api_;
};

}  // namespace kiln::detail::runtime::cuda
