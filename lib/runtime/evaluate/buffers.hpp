#pragma once

#include <cstdint>

#include "runtime/graph/node.hpp"

// The memory behind values, for those who need its address.

namespace kiln::detail::runtime {

/// Allocates on a device. If there is no room, runs pending work that frees some, and tries again.
BufferRef allocate(DeviceState& device, std::int64_t bytes);

/// A stored node's data on a device. It is copied there the first time, and lives as long as the
/// node.
Buffer& copy_on(PendingNode& stored, DeviceState& device);

/// That, or its own buffer if it is there.
inline Buffer& buffer_on(PendingNode& stored, DeviceState& device) {
  Buffer& own = *stored.storage.buffer;
  return own.device == &device ? own : copy_on(stored, device);
}

/// Computes a value, throws the `IndexError` that it depends on, if any, and gives its buffer.
Buffer& checked_buffer(const Handle& value);

}  // namespace kiln::detail::runtime
