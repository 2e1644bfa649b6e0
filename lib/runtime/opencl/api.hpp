#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "runtime/gpu/library.hpp"
#include "runtime/gpu/process.hpp"

namespace kiln::detail::runtime::opencl {

/// The OpenCL that the process has already, be it linked or preloaded as Oclgrind is, or else the
/// system's loader.
SharedLibrary open_loader();

/// Its functions.
struct Api {
  SharedLibrary library = open_loader();
  ForkGuard guard{"OpenCL"};
  KILN_IMPORT(clBuildProgram);
  KILN_IMPORT(clCreateBuffer);
  KILN_IMPORT(clCreateCommandQueue);
  KILN_IMPORT(clCreateContext);
  KILN_IMPORT(clCreateKernel);
  KILN_IMPORT(clCreateProgramWithBinary);
  KILN_IMPORT(clCreateProgramWithSource);
  KILN_IMPORT(clEnqueueBarrierWithWaitList);
  KILN_IMPORT(clEnqueueCopyBuffer);
  KILN_IMPORT(clEnqueueFillBuffer);
  KILN_IMPORT(clEnqueueMapBuffer);
  KILN_IMPORT(clEnqueueMarkerWithWaitList);
  KILN_IMPORT(clEnqueueMigrateMemObjects);
  KILN_IMPORT(clEnqueueNDRangeKernel);
  KILN_IMPORT(clEnqueueReadBuffer);
  KILN_IMPORT(clEnqueueUnmapMemObject);
  KILN_IMPORT(clEnqueueWriteBuffer);
  KILN_IMPORT(clFinish);
  KILN_IMPORT(clFlush);
  KILN_IMPORT(clGetCommandQueueInfo);
  KILN_IMPORT(clGetDeviceIDs);
  KILN_IMPORT(clGetDeviceInfo);
  KILN_IMPORT(clGetEventInfo);
  KILN_IMPORT(clGetEventProfilingInfo);
  KILN_IMPORT(clGetKernelInfo);
  KILN_IMPORT(clGetPlatformIDs);
  KILN_IMPORT(clGetProgramBuildInfo);
  KILN_IMPORT(clGetProgramInfo);
  KILN_IMPORT(clReleaseCommandQueue);
  KILN_IMPORT(clReleaseContext);
  KILN_IMPORT(clReleaseEvent);
  KILN_IMPORT(clReleaseKernel);
  KILN_IMPORT(clReleaseMemObject);
  KILN_IMPORT(clReleaseProgram);
  KILN_IMPORT(clSetKernelArg);
  KILN_IMPORT(clWaitForEvents);
};

/// Opens the loader on the first call. Throws a `DeviceError` if there is none.
const Api& api();

/// Throws a `DeviceError` that names the call and the status, unless that is a success.
void check(cl_int status, const char* call);

/// NVIDIA's driver crashes if several threads call it at once, so calls take turns. Those that
/// compile or wait do not.
std::unique_lock<std::mutex> take_turn();

template <class Function, class... Args>
auto in_turn(Function* function, Args... args) {
  const auto turn = take_turn();
  return function(args...);
}

/// Whether handles may still be released: not in a forked child, nor once the process is ending,
/// when a driver's compiler may have been destroyed already.
bool may_release();

/// Has the queue finished when the process ends, before the driver's threads lose its globals.
void finish_at_exit(cl_command_queue queue);

/// A failed release is not reported: nothing could be done about it.
struct Release {
  void operator()(cl_command_queue queue) const;
  void operator()(cl_context context) const;
  void operator()(cl_event event) const;
  void operator()(cl_kernel kernel) const;
  void operator()(cl_mem buffer) const;
  void operator()(cl_program program) const;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function that makes a handle and takes a status last.
template <class Function, class... Args>
auto create(Function* function, const char* call, Args... args) {
  cl_int status = CL_SUCCESS;
  auto* handle = in_turn(function, args..., &status);
  check(status, call);
  return Owned<decltype(handle)>(handle);
}

/// Calls one of the `clGet...Info` functions for a number, a handle or a `std::string`.
template <class T, class Function, class... Args>
T query(Function* function, const char* call, Args... args) {
  const auto turn = take_turn();
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(function(args..., 0, nullptr, &size), call);
    value.resize(size);
    check(function(args..., size, value.data(), nullptr), call);
    value.erase(value.find_last_not_of('\0') + 1);
  } else {
    check(function(args..., sizeof(T), &value, nullptr), call);
  }
  return value;
}

}  // namespace kiln::detail::runtime::opencl

// Checked calls, for use inside that namespace.
#define KILN_CL(function, ...) check(in_turn(api().function, __VA_ARGS__), #function)
#define KILN_CL_WAIT(function, ...) check(api().function(__VA_ARGS__), #function)
#define KILN_CL_CREATE(function, ...) create(api().function, #function, __VA_ARGS__)
#define KILN_CL_QUERY(Type, function, ...) query<Type>(api().function, #function, __VA_ARGS__)
