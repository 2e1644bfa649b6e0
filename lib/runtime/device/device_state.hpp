#pragma once

#include <atomic>
#include <memory>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/device/memory.hpp"

namespace kiln::detail {

struct DeviceState {
  /// Makes a device of a driver. It is never destroyed, so that tensors may outlive `main`.
  static DeviceState& adopt(std::unique_ptr<runtime::Driver> driver);

  /// Whether its addresses are host pointers and its work is done when a call returns.
  [[nodiscard]] bool is_host() const { return info.target.is_host(); }
  /// A GPU or OpenCL driver does not survive `fork`: its threads are gone, and a call may hang.
  [[nodiscard]] bool is_usable() const {
    return is_host() || generation_ == runtime::fork_generation;
  }
  /// Throws `DeviceError` unless it is usable.
  [[nodiscard]] runtime::Driver& driver() const {
    if (!is_usable()) refuse_after_fork();
    return *driver_;
  }
  /// Waits for its work, where there is nobody to tell of a failure.
  void drain() const noexcept;

  const runtime::DeviceInfo& info;
  runtime::Pool pool{*this};
  /// The least memory in use since pending values were last reviewed for what they keep alive.
  std::atomic<std::int64_t> low_water = 0;

 private:
  explicit DeviceState(std::unique_ptr<runtime::Driver> driver)
      : info(driver->info()), driver_(std::move(driver)) {}
  [[noreturn]] void refuse_after_fork() const;

  std::unique_ptr<runtime::Driver> driver_;
  std::uint32_t generation_ = runtime::fork_generation;
};

namespace runtime {

/// The CPU, which runs what other devices cannot.
DeviceState& host_device();

/// Waits for every device that has been found, and ignores failures.
void drain_devices() noexcept;

}  // namespace runtime
}  // namespace kiln::detail
