#include "kiln/device.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <ostream>
#include <utility>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/missing_backends.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln {
namespace {

using detail::DeviceState;
using detail::fail;
using detail::state_of;
namespace runtime = detail::runtime;

/// A back end, which is started only when one of its devices is asked for.
class Backend {
 public:
  Backend(std::string_view name, runtime::Discovery (*discover)())
      : name_(name), discover_(discover) {}

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }

  const std::vector<Device>& devices() {
    // A bad setting is the user's error, and must not pass for a back end without devices.
    runtime::check_environment();
    std::call_once(started_, [this] { start(); });
    return devices_;
  }

  /// What it has to offer, or why it has nothing.
  std::string summary() {
    if (devices().empty()) return fmt::format("{} has no devices: {}", name_, problem_);
    std::string text = fmt::format("{} has", name_);
    for (const Device& device : devices_)
      text += fmt::format(" {} ({})", device.id(), device.name());
    return text;
  }

 private:
  void start() {
    try {
      runtime::Discovery found = runtime::isolated(discover_);
      problem_ = std::move(found.problem);
      for (auto& driver : found.drivers)
        devices_.push_back(device_of(DeviceState::adopt(std::move(driver))));
    } catch (const Error& error) {
      problem_ = error.what();
    }
  }

  std::string_view name_;
  runtime::Discovery (*discover_)();
  std::once_flag started_;
  std::vector<Device> devices_;
  std::string problem_;
};

struct Backends : std::array<Backend, 3> {
  Backends()
      : array{{{"cpu", runtime::discover_cpu},
               {"cuda", runtime::discover_cuda},
               {"opencl", runtime::discover_opencl}}} {}
};

Backends& backends() { return runtime::immortal<Backends>(); }

const Device* first_gpu() {
  for (Backend& backend : backends()) {
    for (const Device& device : backend.devices()) {
      if (device.is_gpu()) return &device;
    }
  }
  return nullptr;
}

Device initial_device() {
  const std::string_view wanted = runtime::variable("KILN_DEVICE");
  if (wanted.empty()) {
    const Device* gpu = first_gpu();
    return gpu != nullptr ? *gpu : device("cpu");
  }
  try {
    return device(wanted);
  } catch (const DeviceError& error) {
    fail<DeviceError>("KILN_DEVICE: {}", error.what());
  }
}

constinit std::atomic<DeviceState*> default_device = nullptr;
constinit thread_local DeviceState* scoped_device = nullptr;

}  // namespace

std::string Device::id() const { return state_->info.id; }
std::string Device::name() const { return state_->info.name; }
std::string Device::backend() const { return state_->info.backend; }
bool Device::is_gpu() const { return state_->info.is_gpu; }
bool Device::has_double() const { return state_->info.has_double; }
std::int64_t Device::memory() const { return state_->info.memory_bytes; }
void Device::trim() const { state_->pool.trim(); }

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.id(); }

std::vector<Device> devices() {
  std::vector<Device> all;
  for (Backend& backend : backends()) {
    for (const Device& device : backend.devices()) all.push_back(device);
  }
  return all;
}

std::vector<runtime::MissingBackend> detail::runtime::missing_backends() {
  std::vector<MissingBackend> missing;
  for (Backend& backend : backends()) {
    if (backend.devices().empty())
      missing.push_back({std::string(backend.name()), backend.problem()});
  }
  return missing;
}

Device device(std::string_view name) {
  if (name == "gpu") {
    if (const Device* gpu = first_gpu()) return *gpu;
    fail<DeviceError>("there is no GPU: {}; {}", backends()[1].summary(), backends()[2].summary());
  }
  for (Backend& backend : backends()) {
    if (backend.name() != name.substr(0, name.find(':'))) continue;
    for (const Device& device : backend.devices()) {
      if (name == backend.name() || name == device.id()) return device;
    }
    fail<DeviceError>("there is no device '{}': {}", name, backend.summary());
  }
  fail<DeviceError>(
      "there is no device '{}': a name is cpu, cuda, opencl or gpu, or an id such as opencl:1",
      name);
}

Device current_device() {
  if (DeviceState* scoped = scoped_device) return device_of(*scoped);
  if (default_device.load() == nullptr) {
    DeviceState* unset = nullptr;
    default_device.compare_exchange_strong(unset, &state_of(initial_device()));
  }
  return device_of(*default_device.load());
}

void set_default_device(const Device& device) { default_device = &state_of(device); }

DeviceScope::DeviceScope(const Device& device)
    : outer_(std::exchange(scoped_device, &state_of(device))) {}

DeviceScope::~DeviceScope() { scoped_device = outer_; }

DeviceState& detail::runtime::host_device() {
  static DeviceState& cpu = state_of(device("cpu"));
  return cpu;
}

}  // namespace kiln
