#pragma once

#include <cstdint>

#include "runtime/graph/node.hpp"

namespace kiln::detail::runtime {

/// The driver's functions of these names, logged and traced.
void upload(DeviceState& device, Address to, const void* from, std::int64_t bytes);
void download(DeviceState& device, void* to, Address from, std::int64_t bytes);

/// Allocates on a device. If there is no room, runs pending work that frees some, and tries again.
BufferRef allocate(DeviceState& device, std::int64_t bytes);

/// Copies between any two devices.
void copy_between(DeviceState& to_device, Address to, const Buffer& from, std::int64_t bytes);

/// A stored node's data on a device. It is copied there the first time, and lives as long as the
/// node.
Buffer& buffer_on(PendingNode& stored, DeviceState& device);

/// Computes a value, throws the `IndexError` that it depends on, if any, and gives its buffer.
Buffer& checked_buffer(const Handle& value);

}  // namespace kiln::detail::runtime
