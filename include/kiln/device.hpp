#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/detail/handle.hpp"

namespace kiln {

class Device;

namespace detail {

/// What the runtime keeps for one device. It lives as long as the process.
struct DeviceState;

[[nodiscard]] inline Device device_of(DeviceState& state) noexcept;
[[nodiscard]] inline DeviceState& state_of(const Device& device) noexcept;

}  // namespace detail

/// A processor that tensors can live on. Copies are cheap, and name the same device.
class KILN_API Device {
 public:
  /// The name by which `kiln::device` finds it, such as "cuda:0".
  [[nodiscard]] std::string id() const;
  /// The maker's name for it.
  [[nodiscard]] std::string name() const;
  /// "cpu", "cuda" or "opencl".
  [[nodiscard]] std::string backend() const;
  /// Whether it is a graphics processor.
  [[nodiscard]] bool is_gpu() const;
  /// Whether it computes in the element type `T`. What it cannot compute goes to the CPU.
  template <class T>
  [[nodiscard]] bool supports() const {
    return !(std::same_as<T, double> || std::same_as<T, std::complex<double>>) || has_double();
  }
  /// The size of its memory in bytes.
  [[nodiscard]] std::int64_t memory() const;
  /// Gives the idle buffers that Kiln keeps for reuse back to the driver.
  void trim() const;

  /// Whether the two are one device.
  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend Device detail::device_of(detail::DeviceState& state) noexcept;
  friend detail::DeviceState& detail::state_of(const Device& device) noexcept;

  explicit Device(detail::DeviceState& state) noexcept : state_(&state) {}
  [[nodiscard]] bool has_double() const;

  detail::DeviceState* state_;
};

/// Writes the device's id.
KILN_API std::ostream& operator<<(std::ostream& out, const Device& device);

/// Every device of every back end that loads, the CPU first.
[[nodiscard]] KILN_API std::vector<Device> devices();

/// Finds a device by its id ("opencl:1"), as the first of a back end ("cuda"), or as the first GPU
/// ("gpu"). Throws `DeviceError` with the reason if there is none.
[[nodiscard]] KILN_API Device device(std::string_view name);

/// Where new tensors live: the device of this thread's innermost `DeviceScope`, else that of
/// `set_default_device`, else `KILN_DEVICE`, else the first of CUDA, an OpenCL GPU and the CPU.
[[nodiscard]] KILN_API Device current_device();

/// Sets the current device of every thread that is outside a `DeviceScope`.
KILN_API void set_default_device(const Device& device);

/// Makes a device the current one of this thread until the scope ends.
class KILN_API DeviceScope {
 public:
  /// Enters the scope of a device.
  explicit DeviceScope(const Device& device);
  /// Enters the scope of `kiln::device(name)`.
  explicit DeviceScope(std::string_view name) : DeviceScope(device(name)) {}
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  detail::DeviceState* outer_;
};

/// Waits for all the work that has been started, on every device.
KILN_API void synchronize();

namespace detail {

inline Device device_of(DeviceState& state) noexcept { return Device(state); }
inline DeviceState& state_of(const Device& device) noexcept { return *device.state_; }

/// The device that holds the value, or that will compute it.
[[nodiscard]] KILN_API Device device_of(const Handle& value);

/// The same value on another device. The copy is made when it is needed, and only once.
[[nodiscard]] KILN_API Handle to_device(const Handle& value, const Device& device);

}  // namespace detail
}  // namespace kiln
