#include <dlfcn.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>

#include "programs/programs.hpp"

namespace bench {
namespace {

/// It takes as many buffers as `small`, and does nothing.
constexpr const char* empty_kernel = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry nothing(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 y) { ret; }
)";

/// A function of the CUDA driver, which Kiln has opened already.
template <class... Arguments>
class DriverCall {
 public:
  explicit DriverCall(const char* name) : name_(name) {
    const std::unique_ptr<void, int (*)(void*)> driver(
        dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), dlclose);
    if (driver) function_ = reinterpret_cast<decltype(function_)>(dlsym(driver.get(), name));
    if (function_ == nullptr) throw std::runtime_error("the CUDA driver has no " + name_);
  }

  void operator()(Arguments... arguments) const {
    if (const int result = function_(arguments...)) {
      throw std::runtime_error(name_ + " gave the error " + std::to_string(result));
    }
  }

 private:
  std::string name_;
  int (*function_)(Arguments...) = nullptr;
};

}  // namespace

void run_launch(Trial& trial) {
  const kl::Device device = kl::current_device();
  if (device.backend() != "cuda") return;
  const kl::NativeHandles handles = kl::native_handles(device);
  void *module = nullptr, *kernel = nullptr, *pointer = nullptr;
  DriverCall<void*>{"cuCtxPushCurrent_v2"}(handles.context);
  DriverCall<void**, const void*>{"cuModuleLoadData"}(&module, empty_kernel);
  DriverCall<void**, void*, const char*>{"cuModuleGetFunction"}(&kernel, module, "nothing");

  using Size = unsigned;
  const DriverCall<void*, Size, Size, Size, Size, Size, Size, Size, void*, void**, void**> launch{
      "cuLaunchKernel"};
  std::array<void*, 4> arguments{};
  arguments.fill(static_cast<void*>(&pointer));
  trial.run_baseline(
      0, [&] { launch(kernel, 1, 1, 1, 256, 1, 1, 0, handles.queue, arguments.data(), nullptr); });

  DriverCall<void*>{"cuModuleUnload"}(module);
  DriverCall<void**>{"cuCtxPopCurrent_v2"}(&pointer);
}

}  // namespace bench
