#include "dist/nccl.hpp"

#include "ir/support.hpp"

#if KILN_WITH_NCCL

#include <cuda.h>
#include <nccl.h>

#include <bit>

#include "dist/process.hpp"
#include "kiln/interop.hpp"
#include "runtime/gpu/library.hpp"

#define KILN_CHECKED(api, function, ...) api().check(api().function(__VA_ARGS__), #function)

namespace kiln::detail::collective {
namespace {

struct Cuda {
  static void check(CUresult result, const char* call) {
    if (result == CUDA_SUCCESS) return;
    fail<DeviceError>("{} failed with CUDA error {}", call, static_cast<int>(result));
  }

  runtime::SharedLibrary library{{"libcuda.so.1"}, "CUDA needs an NVIDIA GPU and its driver"};
  KILN_IMPORT(cuCtxPopCurrent);
  KILN_IMPORT(cuCtxPushCurrent);
  KILN_IMPORT(cuDeviceGet);
  KILN_IMPORT(cuDeviceGetUuid);
};

struct Nccl {
  void check(ncclResult_t result, const char* call) const {
    if (result == ncclSuccess) return;
    fail<DeviceError>("{} failed: {}; KILN_NCCL=0 goes through the host instead", call,
                      ncclGetErrorString(result));
  }

  runtime::SharedLibrary library{{"libnccl.so.2"}, "install NCCL 2.7 or later"};
  KILN_IMPORT(ncclAllReduce);
  KILN_IMPORT(ncclBroadcast);
  KILN_IMPORT(ncclCommDestroy);
  KILN_IMPORT(ncclCommInitRank);
  KILN_IMPORT(ncclGetErrorString);
  KILN_IMPORT(ncclGetUniqueId);
  KILN_IMPORT(ncclGroupEnd);
  KILN_IMPORT(ncclGroupStart);
  KILN_IMPORT(ncclRecv);
  KILN_IMPORT(ncclSend);
};

// Both outlive the globals that hold a group.
const Cuda& cuda() {
  static const Cuda& instance = *new Cuda;
  return instance;
}
const Nccl& nccl() {
  static const Nccl& instance = *new Nccl;
  return instance;
}

/// NCCL works on the device of the current context.
class ContextScope {
 public:
  explicit ContextScope(void* context) {
    KILN_CHECKED(cuda, cuCtxPushCurrent, static_cast<CUcontext>(context));
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUcontext popped = nullptr;
    cuda().cuCtxPopCurrent(&popped);
  }
};

ncclDataType_t summed_as(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f32 ? ncclFloat32 : ncclFloat64;
  return size_of(dtype) == 4 ? ncclUint32 : ncclUint64;
}

/// Kiln reuses memory in the order of this stream, so buffers need not outlive the calls.
class NcclTransport final : public Transport {
 public:
  NcclTransport(const Communicator& ranks, const NativeHandles& gpu)
      : context_(gpu.context), stream_(static_cast<cudaStream_t>(gpu.queue)) {
    const ContextScope scope(context_);
    struct Invitation {
      ncclResult_t result;
      ncclUniqueId id;
    } mine{};
    if (ranks.rank() == 0) mine.result = nccl().ncclGetUniqueId(&mine.id);
    const Invitation first = ranks.gather(mine).front();
    nccl().check(first.result, "ncclGetUniqueId");
    KILN_CHECKED(nccl, ncclCommInitRank, &comm_, ranks.size(), first.id, ranks.rank());
    // Registered after NCCL's own clean-up, so it runs first: peers may need what is in flight.
    at_successful_exit(synchronize);
  }

  ~NcclTransport() override { nccl().ncclCommDestroy(comm_); }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    const ContextScope scope(context_);
    nccl().check(nccl().ncclGroupStart(), "ncclGroupStart");
    try {
      for (const auto& [peer, data, bytes] : sends) {
        if (bytes > 0) KILN_CHECKED(nccl, ncclSend, data, bytes, ncclUint8, peer, comm_, stream_);
      }
      for (const auto& [peer, data, bytes] : receives) {
        if (bytes > 0) KILN_CHECKED(nccl, ncclRecv, data, bytes, ncclUint8, peer, comm_, stream_);
      }
    } catch (const DeviceError&) {
      nccl().ncclGroupEnd();
      throw;
    }
    nccl().check(nccl().ncclGroupEnd(), "ncclGroupEnd");
  }

  void broadcast(const std::byte* from, std::byte* to, std::int64_t bytes, int root) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    KILN_CHECKED(nccl, ncclBroadcast, from, to, bytes, ncclUint8, root, comm_, stream_);
  }

  void sum(const std::byte* from, std::byte* to, std::int64_t count, DType dtype) override {
    if (count == 0) return;
    const ContextScope scope(context_);
    KILN_CHECKED(nccl, ncclAllReduce, from, to, count, summed_as(dtype), ncclSum, comm_, stream_);
  }

 private:
  void* context_;
  cudaStream_t stream_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

GpuId identify_for_nccl(const Device& device) {
  nccl();
  CUdevice handle = 0;
  KILN_CHECKED(cuda, cuDeviceGet, &handle, native_handles(device).ordinal);
  CUuuid uuid{};
  KILN_CHECKED(cuda, cuDeviceGetUuid, &uuid, handle);
  return std::bit_cast<GpuId>(uuid);
}

std::unique_ptr<Transport> connect_nccl(const Communicator& ranks, const Device& device) {
  return std::make_unique<NcclTransport>(ranks, native_handles(device));
}

}  // namespace kiln::detail::collective

#else

namespace kiln::detail::collective {

GpuId identify_for_nccl(const Device& /*device*/) {
  fail<DeviceError>("kiln::dist was built without nccl.h");
}

std::unique_ptr<Transport> connect_nccl(const Communicator& /*ranks*/, const Device& /*device*/) {
  fail("no GPU can have been identified for NCCL");
}

}  // namespace kiln::detail::collective

#endif
