#include "runtime/cuda/session.hpp"

#include "ir/support.hpp"

namespace kiln::detail::runtime::cuda {
namespace {

class CudaPinnedBlock final : public PinnedBlock {
 public:
  explicit CudaPinnedBlock(const Session& session)
      : stream_(session.stream()), copied_(session.make_event(CU_EVENT_DISABLE_TIMING)) {
    void* memory = nullptr;
    KILN_CU(cuMemHostAlloc, &memory, size, 0);
    memory_ = own(session.context(), memory, api().cuMemFreeHost);
  }

  std::byte* data() override { return static_cast<std::byte*>(memory_.get()); }

  void send(Address to, std::int64_t offset, const std::byte* host, std::int64_t bytes) override {
    KILN_CU(cuMemcpyHtoDAsync, to + offset, host, bytes, stream_);
    KILN_CU(cuEventRecord, copied_.get(), stream_);
  }

  void receive(std::byte* host, Address from, std::int64_t offset, std::int64_t bytes) override {
    KILN_CU(cuMemcpyDtoHAsync, host, from + offset, bytes, stream_);
    KILN_CU(cuEventRecord, copied_.get(), stream_);
  }

  void wait() override { KILN_CU(cuEventSynchronize, copied_.get()); }

 private:
  CUstream stream_;
  Owned<CUevent> copied_;
  Owned<void*> memory_;
};

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(std::shared_ptr<Session> session) : session_(std::move(session)) {
    const ContextScope scope(session_->context());
    event_ = session_->make_event(CU_EVENT_DEFAULT);
    KILN_CU(cuEventRecord, event_.get(), session_->stream());
  }

  [[nodiscard]] bool reached() const override {
    const ContextScope scope(session_->context());
    const CUresult result = api().cuEventQuery(event_.get());
    if (result != CUDA_ERROR_NOT_READY) api().check(result, "cuEventQuery");
    return result == CUDA_SUCCESS;
  }

  void wait() const override {
    const ContextScope scope(session_->context());
    KILN_CU(cuEventSynchronize, event_.get());
  }

  [[nodiscard]] double ns_since(const Event& earlier) const override {
    const ContextScope scope(session_->context());
    earlier.wait();
    wait();
    float ms = 0;
    KILN_CU(cuEventElapsedTime, &ms, dynamic_cast<const CudaEvent&>(earlier).event_.get(),
            event_.get());
    return ms * 1e6;
  }

 private:
  std::shared_ptr<Session> session_;
  Owned<CUevent> event_;
};

}  // namespace

bool Context::is_alive() const {
  unsigned long long now = 0;
  return !api().guard.forked() && api().cuCtxGetId(handle, &now) == CUDA_SUCCESS && now == id;
}

void Context::check() const {
  if (is_alive()) return;
  api().guard.check();
  unsigned long long now = 0;
  const CUresult result = api().cuCtxGetId(handle, &now);
  if (result != CUDA_ERROR_CONTEXT_IS_DESTROYED && result != CUDA_ERROR_INVALID_CONTEXT)
    api().check(result, "cuCtxGetId");
  fail<DeviceError>(
      "the CUDA device has been reset, which destroyed its tensors and Kiln's stream; call "
      "cudaDeviceReset only after the last use of the device");
}

ContextScope::ContextScope(const Context& context) {
  context.check();
  CUcontext current = nullptr;
  KILN_CU(cuCtxGetCurrent, &current);
  if (current == context.handle) return;
  KILN_CU(cuCtxPushCurrent, context.handle);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) api().cuCtxPopCurrent(&popped);
}

void release_in(const Context& context, const std::function<void()>& release) noexcept {
  if (!context.is_alive() || api().cuCtxPushCurrent(context.handle) != CUDA_SUCCESS) return;
  release();
  CUcontext popped = nullptr;
  api().cuCtxPopCurrent(&popped);
}

Session::Session(CUdevice device)
    : staging_([this] { return std::make_unique<CudaPinnedBlock>(*this); }) {
  KILN_CU(cuDevicePrimaryCtxRetain, &context_.handle, device);
  retained_ = {context_.handle, [device](CUcontext) {
                 if (!api().guard.forked()) api().cuDevicePrimaryCtxRelease(device);
               }};
  KILN_CU(cuCtxGetId, context_.handle, &context_.id);
  const ContextScope scope(context_);
  CUstream stream = nullptr;
  KILN_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  stream_ = own(context_, stream, api().cuStreamDestroy);
}

Owned<CUevent> Session::make_event(unsigned flags) const {
  CUevent event = nullptr;
  KILN_CU(cuEventCreate, &event, flags);
  return own(context(), event, api().cuEventDestroy);
}

void Session::order(CUstream earlier, CUstream later) const {
  if (earlier == later) return;
  const Owned<CUevent> event = make_event(CU_EVENT_DISABLE_TIMING);
  KILN_CU(cuEventRecord, event.get(), earlier);
  KILN_CU(cuStreamWaitEvent, later, event.get(), 0);
}

std::unique_ptr<Event> record_event(std::shared_ptr<Session> session) {
  return std::make_unique<CudaEvent>(std::move(session));
}

}  // namespace kiln::detail::runtime::cuda
