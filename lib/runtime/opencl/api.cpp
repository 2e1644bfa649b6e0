#include "runtime/opencl/api.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "ir/support.hpp"

namespace kiln::detail::runtime::opencl {
namespace {

const char* name_of(cl_int status) {
#define KILN_STATUS(name) \
  case name: return #name
  switch (status) {
    KILN_STATUS(CL_BUILD_PROGRAM_FAILURE);
    KILN_STATUS(CL_COMPILER_NOT_AVAILABLE);
    KILN_STATUS(CL_DEVICE_NOT_AVAILABLE);
    KILN_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    KILN_STATUS(CL_INVALID_ARG_SIZE);
    KILN_STATUS(CL_INVALID_ARG_VALUE);
    KILN_STATUS(CL_INVALID_BINARY);
    KILN_STATUS(CL_INVALID_COMMAND_QUEUE);
    KILN_STATUS(CL_INVALID_CONTEXT);
    KILN_STATUS(CL_INVALID_GLOBAL_WORK_SIZE);
    KILN_STATUS(CL_INVALID_KERNEL_ARGS);
    KILN_STATUS(CL_INVALID_MEM_OBJECT);
    KILN_STATUS(CL_INVALID_VALUE);
    KILN_STATUS(CL_INVALID_WORK_GROUP_SIZE);
    KILN_STATUS(CL_INVALID_WORK_ITEM_SIZE);
    KILN_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    KILN_STATUS(CL_OUT_OF_HOST_MEMORY);
    KILN_STATUS(CL_OUT_OF_RESOURCES);
    default: return "an OpenCL error";
  }
#undef KILN_STATUS
}

struct LiveQueues {
  std::mutex mutex;
  std::vector<cl_command_queue> queues;
};

LiveQueues& live() {
  static LiveQueues& instance = *new LiveQueues;
  return instance;
}

std::atomic<bool> ending = false;

void finish_all() {
  if (!may_release()) return;
  const std::lock_guard lock(live().mutex);
  for (cl_command_queue queue : live().queues) api().clFinish(queue);
}

/// PoCL compiles on its own threads, with globals that it makes as it goes. Those are destroyed
/// before an `atexit` handler that is older, but after the main thread's `thread_local`s.
struct MainThreadExit {
  ~MainThreadExit() {
    if (gettid() == getpid()) finish_all();
  }
};

template <class Handle>
void release(cl_int (*function)(Handle), Handle handle) {
  if (may_release()) in_turn(function, handle);
}

}  // namespace

SharedLibrary open_loader() {
  std::vector<std::string> names{"libOpenCL.so.1", "libOpenCL.so"};
  const void* present = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
  if (Dl_info found{}; present != nullptr && dladdr(present, &found) != 0) {
    names.insert(names.begin(), found.dli_fname);
  }
  return {names, "install ocl-icd-libopencl1"};
}

const Api& api() {
  static const Api& instance = *new Api;  // outlives the globals that hold device memory
  return instance;
}

void check(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  fail<DeviceError>("{} failed with {} ({})", call, name_of(status), status);
}

std::unique_lock<std::mutex> take_turn() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

bool may_release() { return !api().guard.forked() && !ending; }

void finish_at_exit(cl_command_queue queue) {
  static const int failed = std::atexit([] {
    finish_all();
    ending = true;
  });
  if (failed != 0) fail<DeviceError>("cannot start OpenCL: atexit failed");
  thread_local const MainThreadExit hook;
  const std::lock_guard lock(live().mutex);
  live().queues.push_back(queue);
}

void Release::operator()(cl_command_queue queue) const {
  if (!may_release()) return;
  api().clFinish(queue);
  const std::lock_guard lock(live().mutex);
  std::erase(live().queues, queue);
  api().clReleaseCommandQueue(queue);
}

void Release::operator()(cl_context context) const { release(api().clReleaseContext, context); }
void Release::operator()(cl_event event) const { release(api().clReleaseEvent, event); }
void Release::operator()(cl_kernel kernel) const { release(api().clReleaseKernel, kernel); }
void Release::operator()(cl_mem buffer) const { release(api().clReleaseMemObject, buffer); }
void Release::operator()(cl_program program) const { release(api().clReleaseProgram, program); }

}  // namespace kiln::detail::runtime::opencl
