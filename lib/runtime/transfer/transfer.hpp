#pragma once

#include <cstdint>

#include "runtime/device/memory.hpp"

namespace kiln::detail::runtime {

/// The driver's functions of these names, logged and traced.
void upload(DeviceState& device, Address to, const void* from, std::int64_t bytes);
void download(DeviceState& device, void* to, Address from, std::int64_t bytes);

/// Copies between any two devices.
void copy_between(DeviceState& to_device, Address to, const Buffer& from, std::int64_t bytes);

}  // namespace kiln::detail::runtime
