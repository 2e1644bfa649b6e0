#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/support/json.hpp"

// The Chrome trace that `KILN_TRACE` asks for. A failure to write it is reported once on standard
// error, and the program goes on.

namespace kiln::detail::runtime::trace {

/// Whether this process writes a trace. The child of a `fork` does not.
bool enabled();

/// Microseconds on the host's steady clock.
double now();

/// What an event of the trace says.
struct Subject {
  std::string_view category;  ///< a literal
  std::string name;
  Json details = Json::object({});
};

/// Adds work that this thread began at `start` and has now finished.
void add(const Subject& subject, double start);

/// The time that a device spends on the work queued during this object's life. It does not wait for
/// that work. Make one only if the trace is enabled.
class DeviceSpan {
 public:
  DeviceSpan(DeviceState& device, Subject subject);
  DeviceSpan(const DeviceSpan&) = delete;
  DeviceSpan& operator=(const DeviceSpan&) = delete;
  ~DeviceSpan();

 private:
  DeviceState& device_;
  Subject subject_;
  std::unique_ptr<Event> begun_;  // null on the CPU, whose time is the host's
  double start_ = 0;
};

}  // namespace kiln::detail::runtime::trace
