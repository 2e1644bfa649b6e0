#include "runtime/cuda/api.hpp"

#include "ir/support.hpp"

namespace kiln::detail::runtime::cuda {

void Api::report(CUresult result, const char* call) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    fail<DeviceError>("{} failed with CUDA error {}", call, static_cast<int>(result));
  }
  fail<DeviceError>("{} failed with {}: {}", call, name, meaning);
}

const Api& api() {
  static const Api& instance = *new Api;  // outlives the globals that hold device memory
  return instance;
}

}  // namespace kiln::detail::runtime::cuda
