#include "runtime/device/transfer.hpp"

#include <algorithm>
#include <memory>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/observe/counters.hpp"
#include "runtime/observe/observe.hpp"
#include "runtime/plan/run.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/host_bytes.hpp"

namespace kiln::detail::runtime {
namespace {

/// Holds the claim on a stored node. Its holder waits for nothing but a device.
class CopiesLock {
 public:
  explicit CopiesLock(PendingNode& node) : node_(node) {
    for (Backoff backoff; !node.try_claim();) backoff.wait();
  }
  CopiesLock(const CopiesLock&) = delete;
  CopiesLock& operator=(const CopiesLock&) = delete;
  ~CopiesLock() { node_.unclaim(); }

 private:
  PendingNode& node_;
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

BufferRef allocate(DeviceState& device, std::int64_t bytes) {
  return with_room(device, [&] { return device.pool.allocate(bytes); });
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

Buffer& buffer_on(PendingNode& stored, DeviceState& device) {
  Buffer& original = *stored.storage.buffer;
  if (original.device == &device) return original;
  const CopiesLock lock(stored);
  for (const BufferRef& copy : stored.copies) {
    if (copy->device == &device) return *copy;
  }
  BufferRef copy = device.pool.allocate(stored.bytes());
  copy_between(device, copy->address, original, stored.bytes());
  return *stored.copies.emplace_back(std::move(copy));
}

Buffer& checked_buffer(const Handle& value) {
  evaluate({&value, 1});
  const Storage& storage = value.get()->storage;
  storage.checks.verify();
  return *storage.buffer;
}

Handle from_host(const ir::Type& type, const void* data) {
  DeviceState& device = state_of(current_device());
  BufferRef buffer = allocate(device, type.bytes());
  if (buffer->bytes > 0) upload(device, buffer->address, data, buffer->bytes);
  return from_storage(type, device, {std::move(buffer)});
}

void read(const Handle& value, void* data) {
  const Buffer& buffer = checked_buffer(value);
  const std::int64_t bytes = value.get()->bytes();
  if (bytes > 0) download(*buffer.device, data, buffer.address, bytes);
}

}  // namespace kiln::detail::runtime
