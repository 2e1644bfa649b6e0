#include "runtime/opencl/program.hpp"

#include "ir/support.hpp"

namespace kiln::detail::runtime::opencl {
namespace {

void build(cl_program program, cl_device_id device, const std::string& options) {
  const cl_int status =
      api().clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail<DeviceError>(
        "OpenCL C did not compile:\n{}",
        KILN_CL_QUERY(std::string, clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "clBuildProgram");
}

class OpenClExecutable final : public Executable {
 public:
  OpenClExecutable(std::shared_ptr<Session> session, cl_program program, const EntryPoint& entry)
      : session_(std::move(session)),
        group_size_(static_cast<std::size_t>(entry.group_size)),
        argument_bytes_(entry.argument_bytes) {
    cl_int status = CL_SUCCESS;
    kernel_.reset(in_turn(api().clCreateKernel, program, entry.name.c_str(), &status));
    if (status == CL_INVALID_KERNEL_NAME) {
      fail<DeviceError>("the OpenCL C has no __kernel function {}", entry.name);
    }
    check(status, "clCreateKernel");
    const auto count = KILN_CL_QUERY(cl_uint, clGetKernelInfo, kernel_.get(), CL_KERNEL_NUM_ARGS);
    if (count != argument_bytes_.size()) {
      fail<DeviceError>("{} takes {} arguments, not {}", entry.name, count, argument_bytes_.size());
    }
  }

  void launch(std::int64_t groups, std::span<const std::uint64_t> arguments,
              double /*work_ns*/) const override {
    if (arguments.size() != argument_bytes_.size()) {
      fail("a kernel got the wrong number of arguments");
    }
    api().guard.check();
    const std::size_t threads = static_cast<std::size_t>(groups) * group_size_;
    const std::lock_guard lock(mutex_);
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      KILN_CL(clSetKernelArg, kernel_.get(), i, argument_bytes_[i], &arguments[i]);
    }
    KILN_CL(clEnqueueNDRangeKernel, session_->queue(), kernel_.get(), 1, nullptr, &threads,
            &group_size_, 0, nullptr, nullptr);
    KILN_CL(clFlush, session_->queue());
  }

 private:
  std::shared_ptr<Session> session_;
  Owned<cl_kernel> kernel_;  ///< keeps its program alive
  std::size_t group_size_;
  std::vector<int> argument_bytes_;
  mutable std::mutex mutex_;  ///< a kernel holds its arguments until it is queued
};

}  // namespace

std::string compile_program(const Session& session, const std::string& source,
                            const std::string& options) {
  const char* text = source.c_str();
  const auto program =
      KILN_CL_CREATE(clCreateProgramWithSource, session.context(), 1, &text, nullptr);
  build(program.get(), session.device(), options);
  std::string binary(
      KILN_CL_QUERY(std::size_t, clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* bytes = binary.data();
  KILN_CL(clGetProgramInfo, program.get(), CL_PROGRAM_BINARIES, sizeof(bytes), &bytes, nullptr);
  return binary;
}

std::unique_ptr<Executable> load_program(std::shared_ptr<Session> session, const EntryPoint& entry,
                                         const std::string& binary, const std::string& options) {
  cl_device_id device = session->device();
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const auto program = KILN_CL_CREATE(clCreateProgramWithBinary, session->context(), 1, &device,
                                      &size, &bytes, nullptr);
  build(program.get(), device, options);
  return std::make_unique<OpenClExecutable>(std::move(session), program.get(), entry);
}

}  // namespace kiln::detail::runtime::opencl
