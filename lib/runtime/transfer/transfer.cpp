#include "runtime/transfer/transfer.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/device/device_state.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/host_bytes.hpp"

namespace kiln::detail::runtime {
namespace {

/// Logs a transfer to or from a device, and traces it for as long as this lives.
class ObservedTransfer {
 public:
  ObservedTransfer(DeviceState& device, std::string_view direction, std::int64_t bytes) {
    if (!device.is_host()) {
      log(Verbosity::events, "{} of {} bytes on {}", direction, bytes, device.info.id);
    }
    if (!trace::enabled()) return;
    span_.emplace(device,
                  trace::Subject{"transfer", std::string(direction),
                                 Json::object({{"device", device.info.id}, {"bytes", bytes}})});
  }

 private:
  std::optional<trace::DeviceSpan> span_;
};

}  // namespace

void upload(DeviceState& device, Address to, const void* from, std::int64_t bytes) {
  const DefaultFloats floats;
  const ObservedTransfer observed(device, "upload", bytes);
  device.driver().upload(to, from, bytes);
}

void download(DeviceState& device, void* to, Address from, std::int64_t bytes) {
  const DefaultFloats floats;
  const ObservedTransfer observed(device, "download", bytes);
  device.driver().download(to, from, bytes);
}

void copy_between(DeviceState& to_device, Address to, const Buffer& from, std::int64_t bytes) {
  if (bytes == 0) return;
  if (from.device == &to_device) {
    if (to != from.address) to_device.driver().copy(to, from.address, bytes);
    return;
  }
  if (from.device->is_host()) {
    upload(to_device, to, reinterpret_cast<const void*>(from.address), bytes);
  } else if (to_device.is_host()) {
    download(*from.device, reinterpret_cast<void*>(to), from.address, bytes);
  } else {
    const auto staging = host_bytes("a copy between devices", bytes);
    download(*from.device, staging.get(), from.address, bytes);
    upload(to_device, to, staging.get(), bytes);
  }
  ++counters.transfers;
}

}  // namespace kiln::detail::runtime
