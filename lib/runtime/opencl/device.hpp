#pragma once

#include <vector>

#include "runtime/device/backend.hpp"
#include "runtime/opencl/api.hpp"

namespace kiln::detail::runtime::opencl {

template <class T>
T property(cl_device_id device, cl_device_info which) {
  return KILN_CL_QUERY(T, clGetDeviceInfo, device, which);
}

/// The devices of every platform, GPUs first.
std::vector<cl_device_id> list_devices();

/// Throws a `DeviceError` if the device cannot run Kiln's kernels.
DeviceInfo describe(cl_device_id device, int number);

std::string build_options(cl_device_id device);

}  // namespace kiln::detail::runtime::opencl
