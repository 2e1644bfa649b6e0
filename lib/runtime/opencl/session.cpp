#include "runtime/opencl/session.hpp"

#include <array>

namespace kiln::detail::runtime::opencl {
namespace {

Owned<cl_event> mark(cl_command_queue queue) {
  cl_event event = nullptr;
  KILN_CL(clEnqueueMarkerWithWaitList, queue, 0, nullptr, &event);
  Owned<cl_event> owned(event);
  KILN_CL(clFlush, queue);
  return owned;
}

void wait_on(cl_event event) { KILN_CL_WAIT(clWaitForEvents, 1, &event); }

/// OpenCL has no word for pinned memory, but drivers pin a buffer that they allocate on the host.
class MappedBlock final : public PinnedBlock {
 public:
  explicit MappedBlock(const Session& session)
      : queue_(session.queue()),
        buffer_(KILN_CL_CREATE(clCreateBuffer, session.context(),
                               CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, nullptr)) {
    cl_int status = CL_SUCCESS;
    cl_event event = nullptr;
    data_ = in_turn(api().clEnqueueMapBuffer, queue_, buffer_.get(), CL_FALSE,
                    CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, &event, &status);
    check(status, "clEnqueueMapBuffer");
    started(event);
    wait_on(event);
  }

  ~MappedBlock() override {
    if (!may_release()) return;
    api().clEnqueueUnmapMemObject(queue_, buffer_.get(), data_, 0, nullptr, nullptr);
    api().clFinish(queue_);
  }

  std::byte* data() override { return static_cast<std::byte*>(data_); }

  void send(Address to, std::int64_t offset, const std::byte* host, std::int64_t bytes) override {
    cl_event event = nullptr;
    KILN_CL(clEnqueueWriteBuffer, queue_, as_buffer(to), CL_FALSE, offset, bytes, host, 0, nullptr,
            &event);
    started(event);
  }

  void receive(std::byte* host, Address from, std::int64_t offset, std::int64_t bytes) override {
    cl_event event = nullptr;
    KILN_CL(clEnqueueReadBuffer, queue_, as_buffer(from), CL_FALSE, offset, bytes, host, 0, nullptr,
            &event);
    started(event);
  }

  void wait() override {
    if (copied_) wait_on(copied_.get());
  }

 private:
  void started(cl_event copy) {
    copied_.reset(copy);
    KILN_CL(clFlush, queue_);
  }

  cl_command_queue queue_;
  Owned<cl_mem> buffer_;
  void* data_ = nullptr;
  Owned<cl_event> copied_;
};

class Marker final : public Event {
 public:
  explicit Marker(const Session& session) : event_(mark(session.queue())) {}

  [[nodiscard]] bool reached() const override {
    api().guard.check();
    const auto status =
        KILN_CL_QUERY(cl_int, clGetEventInfo, event_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) check(status, "queued work");
    return status == CL_COMPLETE;
  }

  void wait() const override {
    api().guard.check();
    wait_on(event_.get());
  }

  [[nodiscard]] double ns_since(const Event& earlier) const override {
    return static_cast<double>(time() - dynamic_cast<const Marker&>(earlier).time());
  }

 private:
  [[nodiscard]] cl_long time() const {
    wait();
    return KILN_CL_QUERY(cl_long, clGetEventProfilingInfo, event_.get(), CL_PROFILING_COMMAND_END);
  }

  Owned<cl_event> event_;
};

cl_context context_of(cl_command_queue queue) {
  return KILN_CL_QUERY(cl_context, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
}

Owned<cl_context> make_context(cl_device_id device) {
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM,
      KILN_CL_QUERY(cl_context_properties, clGetDeviceInfo, device, CL_DEVICE_PLATFORM), 0};
  return KILN_CL_CREATE(clCreateContext, properties.data(), 1, &device, nullptr, nullptr);
}

}  // namespace

Session::Session(cl_device_id device)
    : device_(device),
      context_(make_context(device)),
      queue_(KILN_CL_CREATE(clCreateCommandQueue, context(), device, CL_QUEUE_PROFILING_ENABLE)),
      staging_([this] { return std::make_unique<MappedBlock>(*this); }) {
  finish_at_exit(queue());
}

void order(cl_command_queue earlier, cl_command_queue later) {
  if (earlier == nullptr || later == nullptr || earlier == later) return;
  if (context_of(earlier) != context_of(later)) return KILN_CL_WAIT(clFinish, earlier);
  const Owned<cl_event> marker = mark(earlier);
  cl_event event = marker.get();
  KILN_CL(clEnqueueBarrierWithWaitList, later, 1, &event, nullptr);
}

std::unique_ptr<Event> record_event(const Session& session) {
  return std::make_unique<Marker>(session);
}

}  // namespace kiln::detail::runtime::opencl
