// Kiln inside a program that uses CUDA itself.

#include <dlpack/dlpack.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <kiln/kiln.hpp>
#include <thread>

#include "support/devices.hpp"

#if KILN_WITH_CUDA
#include "runtime/cuda/api.hpp"
#include "runtime/cuda/toolkit.hpp"
#include "runtime/device/device_state.hpp"
#endif

namespace kiln::test {
namespace {

DLManagedTensor pinned_ints(int* data, std::int64_t* count) {
  return {.dl_tensor = {.data = data,
                        .device = {kDLCUDAHost, 0},
                        .ndim = 1,
                        .dtype = {kDLInt, 32, 1},
                        .shape = count}};
}

TEST(PinnedMemory, WithoutAStreamNeedsNoGpu) {
  std::vector values{1, 2, 3};
  std::int64_t count = 3;
  DLManagedTensor pinned = pinned_ints(values.data(), &count);
  EXPECT_EQ(from_dlpack<int>(&pinned).to_vector(), values);
}

#if KILN_WITH_CUDA

namespace cuda = detail::runtime::cuda;

class CudaApplication : public testing::Test {
 protected:
  void SetUp() override {
    const std::vector all = test_devices();
    if (std::ranges::count(all, "cuda:0", &Device::id) == 0) GTEST_SKIP() << "there is no cuda:0";
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // CUDA does not survive a bare fork
  }

  /// A function of the CUDA runtime, as the application would link it.
  template <class Function>
  static Function* runtime_function(const char* name) {
    const std::vector majors = detail::state_of(device("cuda")).info.cuda_majors;
    return cuda::open_library({"the CUDA runtime", "libcudart.so", "cuda_runtime"}, majors)
        .function<Function>(name);
  }

  /// Leaves a global tensor, a borrowed one, compiled kernels and queued work, and resets the
  /// device.
  static void compute_and_reset() {
    set_default_device(device("cuda"));
    static Tensor kept = cumsum(arange<int>(100'000));
    static const Tensor borrowed = from_dlpack<int>(to_dlpack(arange<int>(10)));
    if (max(kept).item() != 4'999'950'000) std::abort();
    eval(kept += 1);
    // The runtime resets only a device that it has used itself.
    if (runtime_function<int(void*)>("cudaFree")(nullptr) != 0) std::abort();
    if (runtime_function<int()>("cudaDeviceReset")() != 0) std::abort();
  }
};

TEST_F(CudaApplication, MayResetTheDeviceBeforeItExits) {
  EXPECT_EXIT((compute_and_reset(), std::exit(0)), testing::ExitedWithCode(0), "");
}

TEST_F(CudaApplication, GetsAnErrorIfItUsesTheDeviceAfterAReset) {
  const auto use_after_reset = [](bool restarted) {
    compute_and_reset();
    // Any call of the runtime starts the primary context again, under its old handle.
    if (restarted) runtime_function<int(void*)>("cudaFree")(nullptr);
    try {
      std::cerr << sum(arange<int>(1000)).item();
    } catch (const DeviceError& error) {
      std::cerr << error.what();
    }
    std::exit(0);
  };
  EXPECT_EXIT(use_after_reset(false), testing::ExitedWithCode(0), "has been reset");
  EXPECT_EXIT(use_after_reset(true), testing::ExitedWithCode(0), "has been reset");
}

TEST_F(CudaApplication, PinnedMemoryIsReadAfterTheWorkOnItsStream) {
  const auto fill_late = [](void* value) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    *static_cast<int*>(value) = 7;
  };
  const auto queue = cuda::api().library.function<decltype(cuLaunchHostFunc)>("cuLaunchHostFunc");
  KILN_CU(cuCtxPushCurrent, static_cast<CUcontext>(native_handles(device("cuda")).context));
  CUstream own = nullptr;
  KILN_CU(cuStreamCreate, &own, CU_STREAM_NON_BLOCKING);
  void* memory = nullptr;
  KILN_CU(cuMemHostAlloc, &memory, sizeof(int), 0);

  for (CUstream stream : {own, CUstream{}}) {
    *static_cast<int*>(memory) = 0;
    EXPECT_EQ(queue(stream, fill_late, memory), CUDA_SUCCESS);
    std::int64_t count = 1;
    DLManagedTensor pinned = pinned_ints(static_cast<int*>(memory), &count);
    EXPECT_EQ(from_dlpack<int>(&pinned, stream).item(), 7);
    KILN_CU(cuStreamSynchronize, stream);
  }

  KILN_CU(cuMemFreeHost, memory);
  KILN_CU(cuStreamDestroy, own);
  CUcontext popped = nullptr;
  KILN_CU(cuCtxPopCurrent, &popped);
}

#endif

}  // namespace
}  // namespace kiln::test
