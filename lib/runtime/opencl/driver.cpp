#include <algorithm>
#include <mutex>

#include "ir/support.hpp"
#include "runtime/gpu/source_driver.hpp"
#include "runtime/opencl/device.hpp"
#include "runtime/opencl/program.hpp"

namespace kiln::detail::runtime {
namespace opencl {
namespace {

bool is_out_of_room(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_INVALID_BUFFER_SIZE ||
         status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

class OpenClDriver final : public SourceDriver {
 public:
  OpenClDriver(cl_device_id device, int number)
      : SourceDriver(describe(device, number)),
        device_(device),
        discrete_(property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == 0),
        options_(build_options(device)),
        toolchain_(fmt::format("{}, {}, driver {}, {}", info().name,
                               property<std::string>(device, CL_DEVICE_VERSION),
                               property<std::string>(device, CL_DRIVER_VERSION), options_)) {}

  Address allocate(std::int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = in_turn(api().clCreateBuffer, session()->context(), CL_MEM_READ_WRITE,
                            std::max<std::int64_t>(bytes, 1), nullptr, &status);
    Owned<cl_mem> owned(buffer);
    if (status == CL_SUCCESS && discrete_ && bytes <= info().memory_bytes) {
      // Drivers put off allocating, and would then run out of memory in the middle of a plan.
      status = in_turn(api().clEnqueueMigrateMemObjects, queue(), 1, &buffer,
                       CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
    }
    if (is_out_of_room(status) || bytes > info().memory_bytes) return 0;
    check(status, "allocating an OpenCL buffer");
    return reinterpret_cast<Address>(owned.release());
  }

  void free(Address buffer, std::int64_t /*bytes*/) noexcept override {
    Release()(as_buffer(buffer));
  }

  void upload(Address to, const void* from, std::int64_t bytes) override {
    if (bytes == 0) return;
    if (discrete_) return session()->staging().upload(to, from, bytes);
    KILN_CL_WAIT(clEnqueueWriteBuffer, queue(), as_buffer(to), CL_TRUE, 0, bytes, from, 0, nullptr,
                 nullptr);
  }

  void download(void* to, Address from, std::int64_t bytes) override {
    if (bytes == 0) return;
    if (discrete_) return session()->staging().download(to, from, bytes);
    KILN_CL_WAIT(clEnqueueReadBuffer, queue(), as_buffer(from), CL_TRUE, 0, bytes, to, 0, nullptr,
                 nullptr);
  }

  void copy(Address to, Address from, std::int64_t bytes) override {
    if (bytes == 0) return;
    KILN_CL(clEnqueueCopyBuffer, queue(), as_buffer(from), as_buffer(to), 0, 0, bytes, 0, nullptr,
            nullptr);
  }

  void zero(Address buffer, std::int64_t bytes) override {
    if (bytes == 0) return;
    const cl_uint pattern = 0;
    KILN_CL(clEnqueueFillBuffer, queue(), as_buffer(buffer), &pattern, bytes % 4 == 0 ? 4 : 1, 0,
            bytes, 0, nullptr, nullptr);
  }

  void synchronize() override {
    if (session_.started()) KILN_CL_WAIT(clFinish, queue());
  }

  std::string toolchain() override { return toolchain_; }

  std::string compile_source(const std::string& source) override {
    const auto turn = turn_to_build();
    return compile_program(*session(), source, options_);
  }

  std::unique_ptr<Executable> load_source(const EntryPoint& entry,
                                          const std::string& binary) override {
    const auto turn = turn_to_build();
    return load_program(session(), entry, binary, options_);
  }

  std::unique_ptr<Event> record() override { return record_event(*session()); }

  void wait_for(void* other) override { order(static_cast<cl_command_queue>(other), queue()); }
  void signal(void* other) override {
    if (other == nullptr) return synchronize();
    order(queue(), static_cast<cl_command_queue>(other));
  }

  void with_native(const std::function<void(const NativeHandles&)>& use) override {
    use({.context = session()->context(), .queue = queue(), .device = device_});
  }

 private:
  const std::shared_ptr<Session>& session() { return session_.get(api().guard, device_); }
  cl_command_queue queue() { return session()->queue(); }

  /// Oclgrind crashes if it builds two programs at once.
  std::unique_lock<std::mutex> turn_to_build() {
    return info().name.starts_with("Oclgrind") ? std::unique_lock(building_)
                                               : std::unique_lock<std::mutex>();
  }

  std::mutex building_;
  cl_device_id device_;
  bool discrete_;  ///< has memory of its own
  std::string options_;
  std::string toolchain_;
  Lazy<Session> session_;
};

Discovery discover() {
  api().guard.check();
  const std::vector<cl_device_id> devices = list_devices();
  int usable = 0;
  return discover_each(
      static_cast<int>(devices.size()),
      "no OpenCL driver shows a device; install your GPU's, or pocl-opencl-icd for the CPU",
      [&](int index) {
        auto driver = std::make_unique<OpenClDriver>(devices[index], usable);
        ++usable;
        return driver;
      });
}

}  // namespace
}  // namespace opencl

Discovery discover_opencl() {
  try {
    return opencl::discover();
  } catch (const DeviceError& error) {
    return {.problem = error.what()};
  }
}

}  // namespace kiln::detail::runtime
