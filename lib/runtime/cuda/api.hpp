#pragma once

#include <cuda.h>

#include "runtime/gpu/library.hpp"
#include "runtime/gpu/process.hpp"

namespace kiln::detail::runtime::cuda {

/// The CUDA driver's functions.
struct Api {
  /// Throws a `DeviceError` that names the call and the result, unless that is a success.
  void check(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) report(result, call);
  }
  [[noreturn]] void report(CUresult result, const char* call) const;

  SharedLibrary library{{"libcuda.so.1"}, "CUDA needs an NVIDIA GPU and its driver"};
  ForkGuard guard{"CUDA"};
  KILN_IMPORT(cuCtxGetCurrent);
  KILN_IMPORT(cuCtxGetId);
  KILN_IMPORT(cuCtxPopCurrent);
  KILN_IMPORT(cuCtxPushCurrent);
  KILN_IMPORT(cuDeviceGet);
  KILN_IMPORT(cuDeviceGetAttribute);
  KILN_IMPORT(cuDeviceGetCount);
  KILN_IMPORT(cuDeviceGetName);
  KILN_IMPORT(cuDevicePrimaryCtxRelease);
  KILN_IMPORT(cuDevicePrimaryCtxRetain);
  KILN_IMPORT(cuDeviceTotalMem);
  KILN_IMPORT(cuDriverGetVersion);
  KILN_IMPORT(cuEventCreate);
  KILN_IMPORT(cuEventDestroy);
  KILN_IMPORT(cuEventQuery);
  KILN_IMPORT(cuEventRecord);
  KILN_IMPORT(cuEventSynchronize);
  KILN_IMPORT(cuFuncSetAttribute);
  KILN_IMPORT(cuGetErrorName);
  KILN_IMPORT(cuGetErrorString);
  KILN_IMPORT(cuGraphAddKernelNode);
  KILN_IMPORT(cuGraphCreate);
  KILN_IMPORT(cuGraphDestroy);
  KILN_IMPORT(cuGraphExecDestroy);
  KILN_IMPORT(cuGraphExecKernelNodeSetParams);
  KILN_IMPORT(cuGraphInstantiateWithFlags);
  KILN_IMPORT(cuGraphLaunch);
  KILN_IMPORT(cuInit);
  KILN_IMPORT(cuLaunchKernel);
  KILN_IMPORT(cuMemAlloc);
  KILN_IMPORT(cuMemFree);
  KILN_IMPORT(cuMemFreeHost);
  KILN_IMPORT(cuMemHostAlloc);
  KILN_IMPORT(cuMemcpyDtoDAsync);
  KILN_IMPORT(cuMemcpyDtoHAsync);
  KILN_IMPORT(cuMemcpyHtoDAsync);
  KILN_IMPORT(cuMemsetD8Async);
  KILN_IMPORT(cuLibraryGetKernel);
  KILN_IMPORT(cuKernelGetFunction);
  KILN_IMPORT(cuLibraryLoadData);
  KILN_IMPORT(cuLibraryUnload);
  KILN_IMPORT(cuStreamCreate);
  KILN_IMPORT(cuStreamDestroy);
  KILN_IMPORT(cuStreamSynchronize);
  KILN_IMPORT(cuStreamWaitEvent);
  /// The first version, which has the same type: drivers before CUDA 12.8 lack the second.
  decltype(::cuEventElapsedTime)* const cuEventElapsedTime =
      library.function<decltype(::cuEventElapsedTime)>("cuEventElapsedTime");
};

/// Opens the driver on the first call. Throws a `DeviceError` if there is none.
const Api& api();

}  // namespace kiln::detail::runtime::cuda

/// Calls a function of the driver and checks its result.
#define KILN_CU(function, ...)                \
  ::kiln::detail::runtime::cuda::api().check( \
      ::kiln::detail::runtime::cuda::api().function(__VA_ARGS__), #function)
