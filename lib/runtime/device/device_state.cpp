#include "runtime/device/device_state.hpp"

#include <cstdlib>
#include <mutex>
#include <vector>

#include "ir/support.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail {
namespace {

class AdoptedDevices {
 public:
  void add(DeviceState* device) {
    const std::scoped_lock guard(lock_);
    devices_.push_back(device);
  }
  std::vector<DeviceState*> list() {
    const std::scoped_lock guard(lock_);
    return devices_;
  }

 private:
  runtime::ShortLock lock_;
  std::vector<DeviceState*> devices_;
};

}  // namespace

DeviceState& DeviceState::adopt(std::unique_ptr<runtime::Driver> driver) {
  auto* device = new DeviceState(std::move(driver));
  runtime::immortal<AdoptedDevices>().add(device);
  // A driver that is torn down with work in flight may crash.
  if (!device->is_host()) std::atexit(runtime::drain_devices);
  return *device;
}

void DeviceState::drain() const noexcept {
  const runtime::DefaultFloats floats;
  try {
    if (is_usable()) driver_->synchronize();
  } catch (const Error& error) {
    runtime::log(runtime::Verbosity::events, "{}", error.what());
  }
}

void DeviceState::refuse_after_fork() const {
  fail<DeviceError>("{} was started before fork(), so the child cannot use it: use the CPU there",
                    info.id);
}

void runtime::drain_devices() noexcept {
  for (const DeviceState* device : immortal<AdoptedDevices>().list()) device->drain();
}

}  // namespace kiln::detail

void kiln::synchronize() {
  const detail::runtime::DefaultFloats floats;
  for (const auto* device : detail::runtime::immortal<detail::AdoptedDevices>().list()) {
    if (device->is_usable()) device->driver().synchronize();
  }
}
