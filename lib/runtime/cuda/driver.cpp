#include <algorithm>
#include <array>

#include "ir/support.hpp"
#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/cuda/session.hpp"
#include "runtime/gpu/source_driver.hpp"

namespace kiln::detail::runtime {
namespace cuda {
namespace {

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  KILN_CU(cuDeviceGetAttribute, &value, which, device);
  return value;
}

int architecture(CUdevice device) {
  return (10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

ir::Target target_of(CUdevice device) {
  ir::Target target = ir::cuda_target(architecture(device));
  target.warp_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  target.max_group_size = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  target.shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  target.tile_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.processors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.resident_threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  target.registers = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  // The first cache and shared memory are one store, of which a little is always cache.
  target.near_cache_bytes =
      attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) + (28 << 10);
  target.cache_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);

  // Memory moves data twice a cycle, and real kernels reach a part of either peak.
  const double memory_ghz = attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * 1e-6;
  const double bus_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8.0;
  if (memory_ghz * bus_bytes > 0) target.rates.bytes_per_ns = 0.9 * 2 * memory_ghz * bus_bytes;
  const double ghz = attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e-6;
  const int f32_lanes = architecture(device) <= 80 ? 64 : 128;
  if (ghz > 0) {
    target.rates.operations_per_ns = 0.75 * ghz * f32_lanes * target.processors;
    target.rates.library_flops_per_ns = 1.9 * target.rates.operations_per_ns;
    target.rates.accesses_per_ns = 0.88 * ghz * target.processors;
  }
  return target;
}

DeviceInfo describe(CUdevice device, int ordinal, int driver_major) {
  std::array<char, 256> name{};
  KILN_CU(cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device);
  if (architecture(device) < 70) {  // loads that acquire came with Volta
    fail<DeviceError>("{} is older than compute capability 7.0; use it through OpenCL",
                      name.data());
  }
  std::size_t memory = 0;
  KILN_CU(cuDeviceTotalMem, &memory, device);
  return {.id = fmt::format("cuda:{}", ordinal),
          .backend = "cuda",
          .name = name.data(),
          .is_gpu = true,
          .memory_bytes = static_cast<std::int64_t>(memory),
          .target = target_of(device),
          .cuda_majors = usable_majors(architecture(device), driver_major)};
}

class CudaDriver final : public SourceDriver {
 public:
  CudaDriver(CUdevice device, int ordinal, int driver_major)
      : SourceDriver(describe(device, ordinal, driver_major)),
        device_(device),
        ordinal_(ordinal),
        architecture_(architecture(device)),
        nvrtc_(info().cuda_majors),
        toolchain_(nvrtc_.describe({.architecture = architecture_})) {}

  Address allocate(std::int64_t bytes) override {
    const ContextScope scope = enter();
    CUdeviceptr buffer = 0;
    const CUresult result = api().cuMemAlloc(&buffer, std::max<std::int64_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return 0;
    api().check(result, "cuMemAlloc");
    return buffer;
  }

  void free(Address buffer, std::int64_t /*bytes*/) noexcept override {
    if (api().guard.forked()) return;
    release_in(session()->context(), [&] {
      api().cuStreamSynchronize(stream());
      api().cuMemFree(buffer);
    });
  }

  void upload(Address to, const void* from, std::int64_t bytes) override {
    const ContextScope scope = enter();
    session()->staging().upload(to, from, bytes);
  }

  void download(void* to, Address from, std::int64_t bytes) override {
    const ContextScope scope = enter();
    session()->staging().download(to, from, bytes);
  }

  void copy(Address to, Address from, std::int64_t bytes) override {
    const ContextScope scope = enter();
    if (bytes > 0) KILN_CU(cuMemcpyDtoDAsync, to, from, bytes, stream());
  }

  void zero(Address buffer, std::int64_t bytes) override {
    const ContextScope scope = enter();
    if (bytes > 0) KILN_CU(cuMemsetD8Async, buffer, 0, bytes, stream());
  }

  void synchronize() override {
    if (!session_.started()) return;
    const ContextScope scope = enter();
    KILN_CU(cuStreamSynchronize, stream());
  }

  std::string toolchain() override { return toolchain_; }

  std::string compile_source(const std::string& source) override {
    api().guard.check();
    return nvrtc_.compile(source, {.architecture = architecture_, .minimal = false});
  }

  std::unique_ptr<Executable> load_source(const EntryPoint& entry,
                                          const std::string& binary) override {
    return load_module(session(), entry, binary);
  }

  std::unique_ptr<CommandGraph> command_graph(const std::vector<CommandNode>& nodes) override {
    return make_command_graph(session(), nodes);
  }

  std::unique_ptr<Event> record() override { return record_event(session()); }

  void wait_for(void* other) override {
    const ContextScope scope = enter();
    session()->order(static_cast<CUstream>(other), stream());
  }

  void signal(void* other) override {
    const ContextScope scope = enter();
    session()->order(stream(), static_cast<CUstream>(other));
  }

  void with_native(const std::function<void(const NativeHandles&)>& use) override {
    const ContextScope scope = enter();
    use({.context = session()->context().handle, .queue = stream(), .ordinal = ordinal_});
  }

 private:
  std::string compile_generated(const std::string& source) override {
    api().guard.check();
    return nvrtc_.compile(source, {.architecture = architecture_});
  }

  const std::shared_ptr<Session>& session() { return session_.get(api().guard, device_); }
  CUstream stream() { return session()->stream(); }
  ContextScope enter() { return ContextScope(session()->context()); }

  CUdevice device_;
  int ordinal_;
  int architecture_;
  Nvrtc nvrtc_;
  std::string toolchain_;
  Lazy<Session> session_;
};

Discovery discover() {
  api().guard.check();
  KILN_CU(cuInit, 0);
  int version = 0;
  KILN_CU(cuDriverGetVersion, &version);
  if (version < 12000) fail<DeviceError>("the NVIDIA driver is older than CUDA 12; update it");
  int count = 0;
  KILN_CU(cuDeviceGetCount, &count);
  return discover_each(count, "the NVIDIA driver shows no GPU", [&](int ordinal) {
    CUdevice device = 0;
    KILN_CU(cuDeviceGet, &device, ordinal);
    return std::make_unique<CudaDriver>(device, ordinal, version / 1000);
  });
}

/// False too if the driver is absent, or has not been started.
bool has_current_context() {
  try {
    CUcontext current = nullptr;
    return !api().guard.forked() && api().cuCtxGetCurrent(&current) == CUDA_SUCCESS &&
           current != nullptr;
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace
}  // namespace cuda

void finish_cuda_stream(void* stream) {
  if (stream == nullptr && !cuda::has_current_context()) return;
  cuda::api().guard.check();
  KILN_CU(cuStreamSynchronize, static_cast<CUstream>(stream));
}

Discovery discover_cuda() {
  try {
    return cuda::discover();
  } catch (const DeviceError& error) {
    return {.problem = error.what()};
  }
}

}  // namespace kiln::detail::runtime
