#include "runtime/cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <vector>

#include "ir/support.hpp"

namespace kiln::detail::runtime::cuda {

struct Nvrtc::Api {
  explicit Api(SharedLibrary opened) : library(std::move(opened)) {
    check(nvrtcVersion(&major, &minor));
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    architectures.resize(static_cast<std::size_t>(count));
    check(nvrtcGetSupportedArchs(architectures.data()));

    // NVRTC opens its second half by name alone, which fails in a folder that is not searched.
    const std::size_t slash = library.name().rfind('/');
    if (slash == std::string::npos) return;
    const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    const SharedLibrary builtins({library.name().substr(0, slash + 1) + name, name},
                                 "install the whole of NVRTC");
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  [[nodiscard]] bool gives_ptx(const NvrtcOptions& options) const {
    return options.ptx || std::ranges::count(architectures, options.architecture) == 0;
  }

  [[nodiscard]] std::vector<std::string> flags(const NvrtcOptions& options) const {
    const auto newer = std::ranges::upper_bound(architectures, options.architecture);
    if (newer == architectures.begin()) {
      fail<DeviceError>("NVRTC {}.{} does not compile for sm_{}; install that of an older CUDA",
                        major, minor, options.architecture);
    }
    std::vector<std::string> list{
        fmt::format("--gpu-architecture={}_{}", gives_ptx(options) ? "compute" : "sm", newer[-1]),
        "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"};
    if (options.minimal && std::pair(major, minor) >= std::pair(12, 4)) {
      list.emplace_back("--minimal");
    }
    if (major >= 13) list.emplace_back("--no-cache");  // Kiln has its own
    return list;
  }

  std::string output(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                     nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  SharedLibrary library;
  KILN_IMPORT(nvrtcCompileProgram);
  KILN_IMPORT(nvrtcCreateProgram);
  KILN_IMPORT(nvrtcDestroyProgram);
  KILN_IMPORT(nvrtcGetCUBIN);
  KILN_IMPORT(nvrtcGetCUBINSize);
  KILN_IMPORT(nvrtcGetErrorString);
  KILN_IMPORT(nvrtcGetNumSupportedArchs);
  KILN_IMPORT(nvrtcGetPTX);
  KILN_IMPORT(nvrtcGetPTXSize);
  KILN_IMPORT(nvrtcGetProgramLog);
  KILN_IMPORT(nvrtcGetProgramLogSize);
  KILN_IMPORT(nvrtcGetSupportedArchs);
  KILN_IMPORT(nvrtcVersion);
  int major = 0, minor = 0;
  std::vector<int> architectures;  ///< ascending
};

Nvrtc::Nvrtc(const std::vector<int>& majors) : Nvrtc(open_library(nvrtc_library, majors)) {}

Nvrtc::Nvrtc(SharedLibrary library) : api_(std::make_shared<const Api>(std::move(library))) {}

std::string Nvrtc::version() const { return fmt::format("{}.{}", api_->major, api_->minor); }

std::string Nvrtc::describe(const NvrtcOptions& options) const {
  return fmt::format("NVRTC {} {}", version(), fmt::join(api_->flags(options), " "));
}

std::string Nvrtc::compile(const std::string& source, const NvrtcOptions& options) const {
  const Api& api = *api_;
  const std::vector<std::string> flags = api.flags(options);
  std::vector<const char*> words;
  for (const std::string& flag : flags) words.push_back(flag.c_str());

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&::nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  if (result != NVRTC_SUCCESS) {
    const std::string log = api.output(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    fail<DeviceError>("CUDA C did not compile ({}):\n{}", api.nvrtcGetErrorString(result),
                      log.c_str());
  }
  if (!api.gives_ptx(options)) return api.output(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  std::string ptx = api.output(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  ptx.pop_back();  // the size counts the final zero
  return ptx;
}

}  // namespace kiln::detail::runtime::cuda
