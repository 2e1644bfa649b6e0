#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/kernel/kernel.hpp"
#include "ir/target.hpp"

// What a back end gives the runtime. Every function may be called from any thread, and reports a
// driver's failure as a `DeviceError`.

namespace kiln::detail::runtime {

/// A buffer as its driver names it: a host pointer, a `CUdeviceptr` or a `cl_mem`.
using Address = std::uint64_t;

/// A kernel that is ready to run on one device.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Queues the kernel. Each argument is an `Address` or a `Literal`'s bits. `work_ns` estimates
  /// its time on one core, so that the CPU can keep small kernels on the calling thread.
  virtual void launch(std::int64_t groups, std::span<const std::uint64_t> arguments,
                      double work_ns) const = 0;
};

struct DeviceInfo {
  std::string id;       ///< "cpu:0", "cuda:0", "opencl:1"
  std::string backend;  ///< "cpu", "cuda", "opencl"
  std::string name;
  bool is_gpu = false;
  bool has_double = true;
  std::int64_t memory_bytes = 0;
  ir::Target target;
};

/// One device, with one queue on which everything happens in order. Contexts, queues and compilers
/// are started on first use, so that listing devices is cheap.
class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  /// At least one byte, on a 64-byte boundary. Gives 0 if the device has no room.
  virtual Address allocate(std::int64_t bytes) = 0;
  /// Safe while queued work still uses the buffer.
  virtual void free(Address buffer, std::int64_t bytes) noexcept = 0;

  /// The host memory may be changed as soon as this returns.
  virtual void upload(Address to, const void* from, std::int64_t bytes) = 0;
  /// Waits for the data.
  virtual void download(void* to, Address from, std::int64_t bytes) = 0;
  virtual void copy(Address to, Address from, std::int64_t bytes) = 0;
  virtual void zero(Address buffer, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;

  /// Names everything beside the kernel and Kiln's own build that a binary depends on: the
  /// compiler, its version and options, and the processor.
  [[nodiscard]] virtual std::string toolchain() = 0;
  /// A binary that `load` takes, in this process or a later one.
  virtual std::string compile(const kernel::Kernel& kernel) = 0;
  virtual std::unique_ptr<Executable> load(const kernel::Kernel& kernel,
                                           const std::string& binary) = 0;
};

/// A back end's devices, or why it has none and what to install.
struct Discovery {
  std::vector<std::unique_ptr<Driver>> drivers;
  std::string problem;
};

Discovery discover_cpu();
Discovery discover_cuda();
Discovery discover_opencl();

}  // namespace kiln::detail::runtime
