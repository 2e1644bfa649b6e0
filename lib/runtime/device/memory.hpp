#pragma once

#include <array>
#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>
#include <functional>
#include <utility>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// Memory on one device: from its pool, or borrowed from the application.
struct Buffer {
  DeviceState* device = nullptr;
  Address address = 0;
  std::int64_t bytes = 0;
  std::int64_t capacity = 0;      ///< as allocated; 0 if borrowed
  std::function<void()> release;  ///< if borrowed: runs once the device has finished with it
  std::atomic<std::uint32_t> references = 1;
  Buffer* next_idle = nullptr;

  [[nodiscard]] bool is_borrowed() const { return capacity == 0; }
  [[nodiscard]] bool has_one_owner() const { return references.load() == 1; }
  /// Both must be from one pool.
  void swap_memory(Buffer& other) noexcept {
    std::swap(address, other.address);
    std::swap(bytes, other.bytes);
    std::swap(capacity, other.capacity);
  }
};

inline void intrusive_ptr_add_ref(Buffer* buffer) noexcept { ++buffer->references; }
void intrusive_ptr_release(Buffer* buffer) noexcept;

using BufferRef = boost::intrusive_ptr<Buffer>;

/// Wraps memory that Kiln never writes.
BufferRef borrow_buffer(DeviceState& device, Address address, std::int64_t bytes);

/// One device's memory. A buffer is reused as soon as it is released, even with work on it still
/// queued: its next user is behind that work on the device's one queue.
class Pool {
 public:
  explicit Pool(DeviceState& device);

  /// Throws `OutOfMemory` if there is no room even without the idle buffers.
  BufferRef allocate(std::int64_t bytes);
  /// The same for a constant that a plan keeps, which is not among the `live_bytes` of `Stats`.
  BufferRef allocate_table(std::int64_t bytes);
  /// Throws `OutOfMemory` for a request of this size.
  [[noreturn]] void refuse(std::int64_t bytes) const;
  void recycle(Buffer* buffer) noexcept;
  /// Frees the idle buffers.
  void trim() noexcept;

  [[nodiscard]] std::int64_t bytes_in_use() const { return in_use_.load(); }
  /// The most that it may hold, idle buffers included.
  [[nodiscard]] std::int64_t limit() const { return limit_.load(); }
  void set_limit(std::int64_t bytes) { limit_ = bytes; }

 private:
  Buffer* take_idle(std::int64_t bytes);
  Buffer* create(std::int64_t bytes);
  Buffer* try_create(std::int64_t bytes, std::int64_t capacity);
  void destroy(Buffer* buffer) noexcept;
  void add_in_use(std::int64_t capacity, std::int64_t bytes);

  DeviceState& device_;
  std::atomic<std::int64_t> limit_;
  std::atomic<std::int64_t> reserved_ = 0;

  ShortLock lock_;  // over writes to all that follows
  Counters::Share live_;
  std::atomic<std::int64_t> in_use_ = 0;
  std::atomic<std::int64_t> most_in_use_ = 0;
  std::array<Buffer*, 512> idle_{};  // a list for each size class
};

}  // namespace kiln::detail::runtime
