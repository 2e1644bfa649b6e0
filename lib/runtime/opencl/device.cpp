#include "runtime/opencl/device.hpp"

#include <algorithm>
#include <bit>

#include "ir/support.hpp"

namespace kiln::detail::runtime::opencl {
namespace {

constexpr cl_int no_platform = -1001;  // CL_PLATFORM_NOT_FOUND_KHR

bool is_gpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

bool has_extension(cl_device_id device, const char* name) {
  return property<std::string>(device, CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
}

/// Only `float` may lack these; the specification requires them of `double`.
bool floats_have(cl_device_id device, cl_device_fp_config feature) {
  return (property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & feature) != 0;
}

/// OpenCL reports neither bandwidth nor lanes, so these are typical of a compute unit of its kind.
void estimate_rates(cl_device_id device, ir::Target& target) {
  const double ghz = std::max(property<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY) * 1e-3, 1.0);
  ir::Rates& rates = target.rates;
  rates.bytes_per_ns =
      target.is_gpu() ? 20.0 * target.processors : std::min(8.0 * target.processors, 100.0);
  rates.operations_per_ns = (target.is_gpu() ? 90 : 8) * ghz * target.processors;
  rates.accesses_per_ns = (target.is_gpu() ? 0.88 : 2) * ghz * target.processors;
  if (target.is_gpu()) rates.launch_ns = rates.launch_in_loop_ns = 6000;
}

ir::Target target_of(cl_device_id device) {
  const bool is_cpu = (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  ir::Target target = is_cpu && !is_gpu(device) ? ir::opencl_cpu_target() : ir::opencl_target();
  const auto lower = [](int& limit, std::uint64_t value) {
    limit = static_cast<int>(std::min<std::uint64_t>(limit, value));
  };
  // A kernel may allow smaller groups than its device does, so the usual limits are only lowered.
  lower(target.max_group_size,
        std::bit_floor(property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)));
  target.shared_bytes = 47 << 10;  // NVIDIA's compiler keeps a little of the 48 KiB for itself
  lower(target.shared_bytes, property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  if (target.is_gpu()) target.tile_bytes = target.shared_bytes;
  lower(target.tile_bytes, property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  target.argument_bytes = 4096;
  lower(target.argument_bytes, property<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE));
  target.processors = static_cast<int>(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS));
  target.cache_bytes =
      std::max<cl_long>(property<cl_long>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), 1 << 20);
  target.wide_atomics = has_extension(device, "cl_khr_int64_base_atomics");
  estimate_rates(device, target);
  return target;
}

void check_usable(cl_device_id device, const std::string& name) {
  const auto require = [&](bool holds, const char* problem) {
    if (!holds) fail<DeviceError>("the OpenCL device {} {}", name, problem);
  };
  require(property<cl_bool>(device, CL_DEVICE_AVAILABLE) != 0, "is not available");
  require(property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0, "has no compiler");
  require(property<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) != 0, "is big-endian");
  require(property<std::string>(device, CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2",
          "is older than OpenCL 1.2");
}

}  // namespace

std::vector<cl_device_id> list_devices() {
  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (status != no_platform) check(status, "clGetPlatformIDs");
  if (status == no_platform || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  KILN_CL(clGetPlatformIDs, count, platforms.data(), nullptr);

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    // A driver whose hardware is absent fails in ways of its own, and must not hide the others.
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    if (count == 0) continue;
    devices.resize(devices.size() + count);
    KILN_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count],
            nullptr);
  }
  std::ranges::stable_partition(devices, is_gpu);
  return devices;
}

DeviceInfo describe(cl_device_id device, int number) {
  const auto name = property<std::string>(device, CL_DEVICE_NAME);
  check_usable(device, name);
  return {.id = fmt::format("opencl:{}", number),
          .backend = "opencl",
          .name = name,
          .is_gpu = is_gpu(device),
          .has_double = has_extension(device, "cl_khr_fp64"),
          .memory_bytes = property<cl_long>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
          .target = target_of(device),
          .has_subnormals = floats_have(device, CL_FP_DENORM),
          .largest_buffer = property<cl_long>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

std::string build_options(cl_device_id device) {
  const bool exact = floats_have(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
  // Some compilers count their warnings on the application's standard error.
  return fmt::format("-cl-std=CL1.2 -w{}", exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

}  // namespace kiln::detail::runtime::opencl
