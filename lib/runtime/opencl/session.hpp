#pragma once

#include "runtime/device/backend.hpp"
#include "runtime/gpu/staging.hpp"
#include "runtime/opencl/api.hpp"

namespace kiln::detail::runtime::opencl {

inline cl_mem as_buffer(Address address) { return reinterpret_cast<cl_mem>(address); }

/// A context of one device, and Kiln's queue in it.
class Session {
 public:
  explicit Session(cl_device_id device);

  [[nodiscard]] cl_device_id device() const { return device_; }
  [[nodiscard]] cl_context context() const { return context_.get(); }
  [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }
  Staging& staging() { return staging_; }

 private:
  cl_device_id device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Staging staging_;
};

/// Makes what is queued on `later` from now on wait for what is now on `earlier`.
void order(cl_command_queue earlier, cl_command_queue later);

std::unique_ptr<Event> record_event(const Session& session);

}  // namespace kiln::detail::runtime::opencl
