#pragma once

#include <cstdint>
#include <functional>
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

/// One launch of a command graph.
struct CommandNode {
  std::shared_ptr<const Executable> kernel;
  std::int64_t groups = 1;
  std::vector<std::size_t> arguments;  ///< their positions among the graph's
};

/// Launches that are queued in order with one call: all of them, or none if it throws.
class CommandGraph {
 public:
  virtual ~CommandGraph() = default;

  virtual void launch(std::span<const std::uint64_t> arguments) = 0;
};

/// A point in a device's queue.
class Event {
 public:
  virtual ~Event() = default;

  /// Whether everything queued before it has finished.
  [[nodiscard]] virtual bool reached() const = 0;
  virtual void wait() const = 0;
  /// The time on the device's clock since an earlier event of that device. Waits for both.
  [[nodiscard]] virtual double ns_since(const Event& earlier) const = 0;
};

/// The driver's own objects, which stay Kiln's. All are null on the CPU.
struct NativeHandles {
  void* context = nullptr;  ///< a `CUcontext` or a `cl_context`
  void* queue = nullptr;    ///< a `CUstream` or a `cl_command_queue`
  void* device = nullptr;   ///< a `cl_device_id`
  int ordinal = 0;          ///< CUDA's number for the device
};

/// How to call a kernel of a user's source, on a one-dimensional grid.
struct EntryPoint {
  std::string name;  ///< of an `extern "C" __global__` or a `__kernel` function
  int group_size = 1;
  std::vector<int> argument_bytes;  ///< at most 8 each, and 8 for a buffer
  int shared_bytes = 0;             ///< CUDA's dynamic shared memory
};

struct DeviceInfo {
  std::string id;       ///< "cpu:0", "cuda:0", "opencl:1"
  std::string backend;  ///< "cpu", "cuda", "opencl"
  std::string name;
  bool is_gpu = false;
  bool has_double = true;
  std::int64_t memory_bytes = 0;
  ir::Target target;
  bool has_subnormals = true;  ///< otherwise arithmetic in `float` may flush them to zero
  std::int64_t largest_buffer = INT64_MAX;  ///< OpenCL's `CL_DEVICE_MAX_MEM_ALLOC_SIZE`
  std::vector<int> cuda_majors;  ///< the versions of CUDA whose libraries serve it, best first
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

  /// The same for a user's CUDA C or OpenCL C. A `DeviceError` holds the compiler's log.
  virtual std::string compile_source(const std::string& source);
  virtual std::unique_ptr<Executable> load_source(const EntryPoint& entry,
                                                  const std::string& binary);

  /// Null where that would be no quicker than a call for each launch.
  virtual std::unique_ptr<CommandGraph> command_graph(const std::vector<CommandNode>& /*nodes*/) {
    return nullptr;
  }

  /// Marks the end of the queue. The default waits for the device and reads the host's clock.
  virtual std::unique_ptr<Event> record();

  // `stream` is a caller's `CUstream` (null is CUDA's default stream) or `cl_command_queue` (null
  // is none). The host does not wait, unless the queue belongs to another OpenCL context.
  /// What is queued here from now on starts after all that is now on `stream`.
  virtual void wait_for(void* /*stream*/) {}
  /// What is queued on `stream` from now on starts after all that is now queued here.
  virtual void signal(void* /*stream*/) { synchronize(); }

  /// Calls `use` with the device's context current, as vendor libraries need.
  virtual void with_native(const std::function<void(const NativeHandles&)>& use) { use({}); }
};

/// A back end's devices, or why it has none and what to install.
struct Discovery {
  std::vector<std::unique_ptr<Driver>> drivers;
  std::string problem;
};

Discovery discover_cpu();
Discovery discover_cuda();
Discovery discover_opencl();

/// Makes the host wait for a caller's `CUstream`. Null is the default stream of the calling
/// thread's context, and nothing if it has none.
void finish_cuda_stream(void* stream);

}  // namespace kiln::detail::runtime
