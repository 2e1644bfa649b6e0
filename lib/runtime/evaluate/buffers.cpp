#include "runtime/evaluate/buffers.hpp"

#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/transfer/transfer.hpp"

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

BufferRef allocate(DeviceState& device, std::int64_t bytes) {
  return with_room(device, [&] { return device.pool.allocate(bytes); });
}

[[gnu::noinline]] Buffer& copy_on(PendingNode& stored, DeviceState& device) {
  const CopiesLock lock(stored);
  for (const BufferRef& copy : stored.copies) {
    if (copy->device == &device) return *copy;
  }
  BufferRef copy = device.pool.allocate(stored.bytes());
  copy_between(device, copy->address, *stored.storage.buffer, stored.bytes());
  return *stored.copies.emplace_back(std::move(copy));
}

Buffer& checked_buffer(const Handle& value) {
  evaluate({&value, 1});
  const Storage& storage = value.get()->storage;
  storage.checks.verify();
  return *storage.buffer;
}

}  // namespace kiln::detail::runtime
